//go:build linux

package heap

import (
	"cmp"
	"context"
	"slices"

	"github.com/vtdiag/vtdiag/internal/golang/gobinary"
)

// MarkRange marks from every word of a range of memory, such as a stack that cannot be unwound.
func (m *Marker) MarkRange(ctx context.Context, start, end uint64) {
	m.eachPiece(ctx, start, end, func(_ uint64, words []uint64) { m.Mark(words...) })
}

// MarkGlobals marks from the pointers among some global variables.
func (m *Marker) MarkGlobals(ctx context.Context, segment gobinary.Segment) {
	if segment.End < segment.Start {
		m.Fail(ErrCorrupt)
	}
	mask := make([]byte, len(m.piece)/8)
	m.eachPiece(ctx, segment.Start, segment.End, func(addr uint64, words []uint64) {
		_, err := m.memory.ReadAt(mask[:(len(words)+7)/8], int64(segment.Mask+(addr-segment.Start)/wordSize/8))
		if err != nil {
			m.Fail(ErrCorrupt)
		}
		for i := range words {
			words[i] *= uint64(mask[i/8] >> (i % 8) & 1)
		}
		m.Mark(words...)
	})
}

// A special is the address of a runtime.special, and the start of the span that it belongs to.
type special struct{ addr, span uint64 }

// MarkSpecials marks each object that can come back to life, since it has a finalizer or a weak pointer or is
// pinned for C, and what finalizers and cleanups are to be called with. Call it once in a pass.
func (m *Marker) MarkSpecials(ctx context.Context) {
	// A span has at most 1,024 objects, but one object can have any number of cleanups.
	const maxInSpan = 1 << 16
	for chunk := range slices.Chunk(m.specials, readChunk) {
		for depth := 0; len(chunk) > 0 && m.err == nil; depth++ {
			chunk = m.markSpecialsOnce(ctx, chunk)
			if depth == maxInSpan {
				m.Fail(ErrCorrupt)
			}
		}
	}
}

// markSpecialsOnce marks from each of list, and overwrites that with the specials that follow them.
func (m *Marker) markSpecialsOnce(ctx context.Context, list []special) (next []special) {
	// The pointers of every kind are in the first three words after the header, where the runtime's
	// allocator has at worst another special.
	const payload = 3 * wordSize
	l := &m.layout.Special
	m.records.Reset()
	for _, s := range list {
		m.records.Add(s.addr, int(l.Size+payload))
	}
	m.Fail(cmp.Or(context.Cause(ctx), m.memory.Read(&m.records)))
	next = list[:0]
	for i := 0; i < len(list) && m.err == nil; i++ {
		data, span := m.records.Piece(i), list[i].span
		if data == nil {
			m.Fail(ErrCorrupt)
			break
		}
		if data[l.Kind] != l.ProfileKind {
			offset := uint64(order.Uint16(data[l.Offset:]))
			if l.HasWideOffset {
				offset = order.Uint64(data[l.Offset:])
			}
			m.Mark(span + offset)
			m.MarkBytes(data[l.Size:])
		}
		if addr := order.Uint64(data[l.Next:]); addr != 0 {
			next = append(next, special{addr, span})
		}
	}
	return next
}

// MarkBytes marks from every word of a copy of memory.
func (m *Marker) MarkBytes(data []byte) {
	var words [64]uint64
	for len(data) >= wordSize {
		n := min(len(data)/wordSize, len(words))
		for i := range n {
			words[i] = order.Uint64(data[i*wordSize:])
		}
		m.Mark(words[:n]...)
		data = data[n*wordSize:]
	}
}
