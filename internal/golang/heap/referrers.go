//go:build linux

package heap

// The test for a process that runs.
//
// A marker follows paths, and a program that relinks a list meanwhile can hide all of them, pass after pass. So this
// asks from the other end: of the island, which is all that only the suspects reach, does any other object have the
// address? That object need not be reachable, only allocated, and the runtime frees none until a collection has
// found it dead. So one that has been unlinked and replaced still tells.
//
// The price is that garbage hides a leak until the process has collected it. And a pointer that is moved by
// overwriting, again and again, can still slip through, which is why the result is no proof.

import (
	"context"
	"math/bits"
)

// SetIsland makes the island all that is not marked yet, and is awaited or reached from what markRoots marks.
// The marks stay as they were. Call it when [Marker.Scan] has no work left.
func (m *Marker) SetIsland(ctx context.Context, markRoots func()) {
	for i := range m.bits {
		m.bits[i].island = m.marks[i]
	}
	for _, s := range m.spans[1:] {
		for w := range s.bitWords() {
			for awaited := m.bits[s.firstBits+w].awaited; awaited != 0; awaited &= awaited - 1 {
				m.Mark(s.object(w*64 + uint32(bits.TrailingZeros64(awaited))))
			}
		}
	}
	markRoots()
	for m.Scan(ctx) {
		m.reached = m.reached[:0]
	}
	m.awaiting, m.reached = 0, nil
	for i := range m.bits {
		b := &m.bits[i]
		m.marks[i], b.island = b.island, m.marks[i]&^b.island
		m.awaiting += bits.OnesCount64(b.awaited &^ m.marks[i])
	}
}

// isOnIsland reports whether addr is within an object of the island that is still not marked.
func (m *Marker) isOnIsland(addr uint64) bool {
	o := m.objectAt(addr)
	return o.bits != nil && o.bits.island&^*o.marks&o.bit != 0
}

// MarkReferred reads the whole heap afresh, and marks each object of the island to which one outside it points.
// spans is the runtime's list as it is now, since spans are added and used again.
func (m *Marker) MarkReferred(ctx context.Context, spans []uint64) {
	search := referrerSearch{Marker: m, cycle: m.cycle(ctx)}
	m.eachSpan(ctx, spans, func(addr uint64, s span, _ record) {
		if s.hasPointers {
			search.searchSpan(ctx, addr, &s)
		}
	})
	clear(m.pages.addrs[:])
}

// cycle returns a number that changes with each of the process's collections.
func (m *Marker) cycle(ctx context.Context) uint32 {
	var word [1]uint64
	m.read(ctx, m.layout.Cycle, word[:])
	return uint32(word[0])
}

type referrerSearch struct {
	*Marker
	cycle uint32
	found []reference
}

// A reference is a pointer to the island, in the object of a span with this index.
type reference struct {
	index  uint32
	target uint64
}

// searchSpan searches s, whose runtime.mspan is at recordAddr.
func (r *referrerSearch) searchSpan(ctx context.Context, recordAddr uint64, s *span) {
	low, extent := r.low, uint64(len(r.arenas))*arenaSize
	r.eachPiece(ctx, s.start, s.start+s.size, func(addr uint64, words []uint64) {
		r.found = r.found[:0]
		for i, word := range words {
			if word-low >= extent || !r.isOnIsland(word) {
				continue
			}
			index := s.index(addr + uint64(i)*wordSize)
			start := s.object(index)
			isSudog := r.mayHaveSudogs(s) && start >= addr && r.isHidden(words[(start-addr)/wordSize])
			if o := r.objectAt(start); !isSudog && (o.bits == nil || (o.bits.island|o.bits.hidden)&o.bit == 0) {
				r.found = append(r.found, reference{index, word})
			}
		}
		if len(r.found) > 0 {
			r.markAllocated(ctx, recordAddr, s)
		}
	})
}

// markAllocated marks the targets of the references that were found in s, except for those in free slots.
// It reads the span's state after its objects, so that it knows of every one that was new then.
func (r *referrerSearch) markAllocated(ctx context.Context, recordAddr uint64, s *span) {
	l := &r.layout.Span
	now := record{l, make([]byte, l.Size())}
	allocated := make([]uint64, s.bitWords())
	if _, err := r.memory.ReadAt(now.data, int64(recordAddr+l.Start)); err != nil {
		r.Fail(ErrCorrupt)
	}
	r.read(ctx, now.word(l.AllocBits), allocated)
	// A slot that a collection has freed during the search may have been replaced by one that was searched before.
	hasCollected := r.Marker.cycle(ctx) != r.cycle
	for _, ref := range r.found {
		if hasCollected || ref.index < uint32(now.short(l.FreeIndex)) || allocated[ref.index/64]>>(ref.index%64)&1 != 0 {
			r.Mark(ref.target)
		}
	}
}
