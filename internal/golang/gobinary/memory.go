package gobinary

import (
	"bytes"
	"encoding/binary"
	"io"
)

const (
	wordSize = 8
	pageSize = 4096
	// maxCachedPages bounds the cache of one process to 16 MiB.
	maxCachedPages = 4096
	// maxName bounds a function's or file's name. Instances of generic
	// functions spell out their type arguments, so it is generous.
	maxName        = 64 << 10
	maxShortString = 256
)

var order = binary.LittleEndian

// A memory reads a process's address space. What cannot be read is zero or
// empty, which no check on a real table or object accepts.
type memory struct {
	mem   io.ReaderAt
	pages map[uint64][]byte // nil for memory that may change
}

func newCachedMemory(mem io.ReaderAt) *memory {
	return &memory{mem: mem, pages: map[uint64][]byte{}}
}

func (m *memory) forget() { m.pages = map[uint64][]byte{} }

// read returns n bytes at addr without the cache, or nil.
func (m *memory) read(addr uint64, n int) []byte {
	buf := make([]byte, n)
	if _, err := m.mem.ReadAt(buf, int64(addr)); err != nil {
		return nil
	}
	return buf
}

// rest returns the bytes from addr to the end of its page, or nil.
func (m *memory) rest(addr uint64) []byte {
	base := addr &^ (pageSize - 1)
	page, ok := m.pages[base]
	if !ok {
		if page = m.read(base, pageSize); page == nil {
			return nil
		}
		if len(m.pages) == maxCachedPages {
			m.forget()
		}
		if m.pages != nil {
			m.pages[base] = page
		}
	}
	return page[addr-base:]
}

// bytes returns n bytes at addr, which the caller must not change.
func (m *memory) bytes(addr uint64, n int) []byte {
	if m.pages != nil {
		if rest := m.rest(addr); len(rest) >= n {
			return rest[:n]
		}
	}
	if buf := m.read(addr, n); buf != nil {
		return buf
	}
	return make([]byte, n)
}

func (m *memory) uint32(addr uint64) uint32 { return order.Uint32(m.bytes(addr, 4)) }
func (m *memory) uint64(addr uint64) uint64 { return order.Uint64(m.bytes(addr, 8)) }

// cString returns the NUL-terminated string at addr.
func (m *memory) cString(addr uint64) string {
	var s []byte
	for len(s) < maxName {
		rest := m.rest(addr + uint64(len(s)))
		if rest == nil {
			break
		}
		text, _, ended := bytes.Cut(rest, []byte{0})
		if ended {
			return string(s) + string(text)
		}
		s = append(s, text...)
	}
	return ""
}

// stringAt returns the Go string whose header is at addr, if it has at most limit bytes.
func (m *memory) stringAt(addr uint64, limit int) (s string, ok bool) {
	header := m.bytes(addr, 2*wordSize)
	data, length := order.Uint64(header), order.Uint64(header[wordSize:])
	if length > uint64(limit) {
		return "", false
	}
	text := m.read(data, int(length))
	return string(text), text != nil
}

// A byteStream reads cached memory as an [io.ByteReader].
type byteStream struct {
	mem  *memory
	addr uint64 // just past buf
	buf  []byte
}

func (s *byteStream) ReadByte() (byte, error) {
	if len(s.buf) == 0 {
		s.buf = s.mem.rest(s.addr)
		if s.buf == nil {
			return 0, io.ErrUnexpectedEOF
		}
		s.addr += uint64(len(s.buf))
	}
	c := s.buf[0]
	s.buf = s.buf[1:]
	return c, nil
}

// position returns the address of the next byte.
func (s *byteStream) position() uint64 { return s.addr - uint64(len(s.buf)) }
