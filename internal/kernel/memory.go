//go:build linux

package kernel

import (
	"encoding/binary"
	"errors"
	"io"
	"math"
	"slices"

	"golang.org/x/sys/unix"
)

// ReadAt reads the process's memory at address addr.
func (p *Process) ReadAt(buf []byte, addr int64) (int, error) {
	if len(buf) == 0 {
		return 0, nil
	}
	n, err := p.readv(buf, []unix.RemoteIovec{{Base: uintptr(addr), Len: len(buf)}})
	if err == nil && n < len(buf) {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

// from returns a reader of the memory that starts at addr.
func (p *Process) from(addr uint64) io.Reader {
	return io.NewSectionReader(p, int64(addr), math.MaxInt32)
}

// readv fills buf from remote, up to the first page that is not mapped.
func (p *Process) readv(buf []byte, remote []unix.RemoteIovec) (int, error) {
	local := unix.Iovec{Base: &buf[0]}
	local.SetLen(len(buf))
	n, err := unix.ProcessVMReadv(p.PID, []unix.Iovec{local}, remote, 0)
	switch {
	case err == nil:
		return n, nil
	case errors.Is(err, unix.EFAULT):
		return 0, nil
	default:
		return 0, p.explain(err)
	}
}

// ProgramHeaders returns the address and number of the program's ELF headers.
// It fails if the process's memory cannot be read.
func (p *Process) ProgramHeaders() (addr, count uint64, err error) {
	const atPhdr, atPhnum = 3, 5
	vector, err := p.auxiliaryVector()
	if err != nil {
		return 0, 0, p.explain(err)
	}
	for _, entry := range vector {
		switch entry[0] {
		case atPhdr:
			addr = uint64(entry[1])
		case atPhnum:
			count = uint64(entry[1])
		}
	}
	_, err = p.readv(make([]byte, 1), []unix.RemoteIovec{{Base: uintptr(addr), Len: 1}})
	return addr, count, err
}

func (p *Process) auxiliaryVector() ([][2]uintptr, error) {
	if p.IsSelf() {
		return unix.Auxv() // a process that is not dumpable may not open its own
	}
	data, err := readAt(p.dir, "auxv", make([]byte, 4096))
	var vector [][2]uintptr
	for ; len(data) >= 16; data = data[16:] {
		vector = append(vector, [2]uintptr{uintptr(binary.NativeEndian.Uint64(data)), uintptr(binary.NativeEndian.Uint64(data[8:]))})
	}
	return vector, err
}

// A Batch reads many pieces of memory in few system calls. Its zero value is
// empty, and it reuses its buffers after Reset.
type Batch struct {
	pieces []piece
	remote []unix.RemoteIovec
	size   int // of all of remote
	buf    []byte
	holes  []piece // the parts of buf that could not be read
}

type piece struct{ start, end int }

const (
	// mergeGap is the gap between pieces that is cheaper to copy than to skip:
	// the kernel looks up and pins pages anew for each range.
	mergeGap = 1024
	// maxRanges is the kernel's UIO_MAXIOV.
	maxRanges = 1024
)

// Reset empties b.
func (b *Batch) Reset() { b.pieces, b.remote, b.size = b.pieces[:0], b.remote[:0], 0 }

// Size returns the number of bytes that reading b will copy.
func (b *Batch) Size() int { return b.size }

// Add asks for n bytes at addr. Pieces are numbered from zero as they are added.
func (b *Batch) Add(addr uint64, n int) {
	if n == 0 {
		b.pieces = append(b.pieces, piece{})
		return
	}
	last := len(b.remote) - 1
	gap := uint64(mergeGap + 1)
	if last >= 0 {
		gap = addr - uint64(b.remote[last].Base) - uint64(b.remote[last].Len)
	}
	if gap <= mergeGap {
		b.remote[last].Len += int(gap) + n
		b.size += int(gap)
	} else {
		b.remote = append(b.remote, unix.RemoteIovec{Base: uintptr(addr), Len: n})
	}
	b.pieces = append(b.pieces, piece{b.size, b.size + n})
	b.size += n
}

// Piece returns piece i as it was last read, or nothing if it is not mapped.
func (b *Batch) Piece(i int) []byte {
	p := b.pieces[i]
	for _, hole := range b.holes {
		if p.start < hole.end && hole.start < p.end {
			return nil
		}
	}
	return b.buf[p.start:p.end:p.end]
}

// Read reads b's pieces. Memory that is not mapped is no error.
func (p *Process) Read(b *Batch) error {
	b.buf, b.holes = slices.Grow(b.buf[:0], b.size)[:b.size], b.holes[:0]
	done := 0
	for remote := b.remote; len(remote) > 0; {
		asked := remote[:min(len(remote), maxRanges)]
		n, err := p.readv(b.buf[done:], asked)
		if err != nil {
			return err
		}
		for _, r := range asked {
			remote, done = remote[1:], done+r.Len
			if n -= r.Len; n < 0 {
				b.holes = append(b.holes, piece{done + n, done})
				break
			}
		}
	}
	return nil
}
