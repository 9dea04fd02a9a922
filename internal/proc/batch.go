//go:build linux

package proc

import (
	"cmp"
	"slices"

	"golang.org/x/sys/unix"
)

const (
	// mergeGap is the gap between pieces that is cheaper to copy than to skip:
	// the kernel looks up and pins pages anew for each range. It is less than
	// a page, so merging touches no page that was not asked for.
	mergeGap = 2048
	// maxRanges is the kernel's UIO_MAXIOV.
	maxRanges = 1024
)

// A Batch reads many pieces of memory in few system calls. Its zero value is
// empty, and it reuses its buffers after Reset.
type Batch struct {
	// Raw reads without telling Go's scheduler, which is cheaper (see [Timer]).
	// If the target's memory hangs, all of the calling process may hang with it.
	Raw bool

	pieces []piece
	asked  int // the sum of their sizes

	sorted []pieceRef
	remote []unix.RemoteIovec
	buf    []byte
	holes  []span // the parts of buf that could not be read
}

type piece struct {
	addr uint64
	size int
	span // in buf
}

type pieceRef struct {
	addr  uint64
	index int
}

type span struct{ start, end int }

// Reset empties b.
func (b *Batch) Reset() { b.pieces, b.asked = b.pieces[:0], 0 }

// Size returns the number of bytes that were asked for.
func (b *Batch) Size() int { return b.asked }

// Add asks for n bytes at addr. Pieces are numbered from zero as they are added.
func (b *Batch) Add(addr uint64, n int) {
	b.pieces = append(b.pieces, piece{addr: addr, size: n})
	b.asked += n
}

// Piece returns piece i as it was last read, or nothing if it is not mapped.
func (b *Batch) Piece(i int) []byte {
	p := b.pieces[i].span
	for _, hole := range b.holes {
		if p.start < hole.end && hole.start < p.end {
			return nil
		}
	}
	return b.buf[p.start:p.end:p.end]
}

// plan merges neighbouring pieces into ranges, and gives each its place in buf.
func (b *Batch) plan() {
	b.sorted, b.remote = b.sorted[:0], b.remote[:0]
	for i, p := range b.pieces {
		if p.size > 0 {
			b.sorted = append(b.sorted, pieceRef{p.addr, i})
		}
	}
	slices.SortFunc(b.sorted, func(a, b pieceRef) int { return cmp.Compare(a.addr, b.addr) })

	var current *unix.RemoteIovec
	start, end := 0, 0 // of current, in buf
	for _, ref := range b.sorted {
		if current == nil || ref.addr-uint64(current.Base) > uint64(current.Len+mergeGap) {
			b.remote = append(b.remote, unix.RemoteIovec{Base: uintptr(ref.addr)})
			current = &b.remote[len(b.remote)-1]
			start = end
		}
		p := &b.pieces[ref.index]
		p.start = start + int(ref.addr-uint64(current.Base))
		p.end = p.start + p.size
		end = max(end, p.end)
		current.Len = end - start
	}
	b.buf = slices.Grow(b.buf[:0], end)[:end]
}

// Read reads b's pieces. Memory that is not mapped is no error.
func (p *Process) Read(b *Batch) (err error) {
	b.plan()
	b.holes, err = p.readRanges(b.buf, b.remote, b.Raw, b.holes[:0])
	return err
}

// readRanges fills buf with one range after another. It appends to holes the parts
// of buf that could not be read, each of which lasts to the end of its range.
func (p *Process) readRanges(buf []byte, remote []unix.RemoteIovec, raw bool, holes []span) ([]span, error) {
	done := 0
	for len(remote) > 0 {
		asked := remote[:min(len(remote), maxRanges)]
		n, err := p.readv(buf[done:], asked, raw)
		if err != nil {
			return holes, err
		}
		for _, r := range asked {
			remote = remote[1:]
			done += r.Len
			n -= r.Len
			if n < 0 { // The kernel stopped within this range. The next call starts after it.
				holes = append(holes, span{done + n, done})
				break
			}
		}
	}
	return holes, nil
}
