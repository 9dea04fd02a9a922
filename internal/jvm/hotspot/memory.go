//go:build linux

package hotspot

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/vtdiag/vtdiag/internal/proc"
)

const (
	wordSize = 8
	// maxCString bounds the names in the JVM's tables, and its command line.
	maxCString = 1024
)

// A block is a copy of some memory. What lies outside it reads as zero.
type block []byte

func (b block) has(offset, size uint64) bool {
	return offset <= uint64(len(b)) && size <= uint64(len(b))-offset
}

func (b block) uint8(offset uint64) uint8 {
	if !b.has(offset, 1) {
		return 0
	}
	return b[offset]
}

func (b block) uint16(offset uint64) uint16 {
	if !b.has(offset, 2) {
		return 0
	}
	return binary.LittleEndian.Uint16(b[offset:])
}

func (b block) uint32(offset uint64) uint32 {
	if !b.has(offset, 4) {
		return 0
	}
	return binary.LittleEndian.Uint32(b[offset:])
}

func (b block) word(offset uint64) uint64 {
	if !b.has(offset, wordSize) {
		return 0
	}
	return binary.LittleEndian.Uint64(b[offset:])
}

// A memory reads the JVM's own structs, which lie outside its heap, and keeps the first fault.
type memory struct {
	native *proc.Cache
	fault  error
	// fatal is set once the process itself cannot be read. Unlike a fault, it stays.
	fatal error
}

// Failf records a fault, unless there is one.
func (m *memory) Failf(format string, args ...any) {
	if m.fault == nil {
		m.fault = fmt.Errorf(format, args...)
	}
}

// OK reports whether there is no fault.
func (m *memory) OK() bool { return m.fault == nil }

// check records the error of a read, if there is one.
func (m *memory) check(err error) {
	if err != nil {
		m.fault, m.fatal = err, err
	}
}

// get returns at least n bytes at addr, or none after a fault.
func (m *memory) get(from *proc.Cache, addr uint64, n int) (block, proc.Place) {
	if m.fault != nil {
		return nil, 0
	}
	data, place, err := from.Get(addr, n)
	switch {
	case err == nil:
	case errors.Is(err, proc.ErrUnmapped), errors.Is(err, proc.ErrCacheFull):
		m.Failf("%d bytes at %#x: %w", n, addr, err)
	default:
		m.check(err)
	}
	return data, place
}

// bytes returns n bytes at addr, which are valid until the next attempt.
func (m *memory) bytes(addr uint64, n int) block {
	data, _ := m.get(m.native, addr, n)
	if data == nil {
		return nil
	}
	return data[:n]
}

func (m *memory) uint8(addr uint64) uint64  { return uint64(m.bytes(addr, 1).uint8(0)) }
func (m *memory) uint16(addr uint64) uint64 { return uint64(m.bytes(addr, 2).uint16(0)) }
func (m *memory) uint32(addr uint64) uint64 { return uint64(m.bytes(addr, 4).uint32(0)) }
func (m *memory) int32(addr uint64) int     { return int(int32(m.uint32(addr))) }
func (m *memory) word(addr uint64) uint64   { return m.bytes(addr, wordSize).word(0) }

// cString returns the text at addr up to its zero byte. It is empty for a null pointer.
func (m *memory) cString(addr uint64) string {
	var text []byte
	for addr != 0 && len(text) < maxCString && m.OK() {
		data, _ := m.get(m.native, addr+uint64(len(text)), 1)
		piece, _, ended := bytes.Cut(data[:min(len(data), maxCString)], []byte{0})
		if ended && text == nil {
			return string(piece)
		}
		text = append(text, piece...)
		if ended {
			break
		}
	}
	return string(text)
}

// A stream reads the compressed data in which the JVM keeps fields, lines and scopes.
type stream struct {
	*memory
	addr uint64
}

func (s *stream) byte() uint8 {
	s.addr++
	return uint8(s.uint8(s.addr - 1))
}

// number reads the JVM's UNSIGNED5: up to five bytes, each one more than its digit,
// of which all but the last are 192 or more.
func (s *stream) number() uint64 {
	const longest, firstHigh, digitBits = 5, 192, 6
	var sum uint32
	for i := range longest {
		b := uint32(s.byte())
		if b == 0 {
			s.Failf("a compressed number at %#x has a zero byte", s.addr)
			return 0
		}
		sum += (b - 1) << (digitBits * i)
		if b < firstHigh {
			break
		}
	}
	return uint64(sum)
}

// signed reads a number that has its sign in the lowest bit.
func (s *stream) signed() int {
	n := s.number()
	return int(n>>1) ^ -int(n&1)
}
