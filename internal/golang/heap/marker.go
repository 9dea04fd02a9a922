//go:build linux

package heap

import (
	"context"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/vtdiag/vtdiag/internal/golang/gobinary"
	"github.com/vtdiag/vtdiag/internal/proc"
)

// A Marker marks the heap of one process, in one pass after another. Use it on one goroutine.
//
// After a failure it reads no more, and its marks mean nothing. Check [Marker.Err] before trusting them.
type Marker struct {
	memory *proc.Process
	layout *gobinary.HeapLayout
	table
	queue queue
	// specials has the first special of each span that has any.
	specials []special
	// awaiting counts the awaited objects that are not marked, and reached has the others until they are taken.
	awaiting int
	reached  []ObjectID
	err      error

	pages   *pageCache
	piece   []uint64
	records proc.Batch
}

// NewMarker returns a Marker for a process. Call [Marker.Begin] first.
func NewMarker(memory *proc.Process, layout *gobinary.HeapLayout) *Marker {
	return &Marker{
		memory: memory, layout: layout, pages: new(pageCache), piece: make([]uint64, maxReadAhead*wordsPerPage),
	}
}

// Begin starts a pass in which nothing is marked. spans is the runtime's list of them.
// The tables take at most budget bytes.
func (m *Marker) Begin(ctx context.Context, spans []uint64, budget int) error {
	m.err, m.awaiting, m.reached, m.specials, m.hasOverlaps = nil, 0, nil, m.specials[:0], false
	clear(m.pages.addrs[:])
	budget -= len(spans) * int(unsafe.Sizeof(span{})+unsafe.Sizeof(special{}))
	if budget < 0 {
		return ErrTooLarge
	}
	m.spans = append(slices.Grow(m.spans[:0], len(spans)+1), span{})
	m.eachSpan(ctx, spans, func(_ uint64, s span, r record) {
		m.spans = append(m.spans, s)
		if first := r.word(m.layout.Span.Specials); first != 0 {
			m.specials = append(m.specials, special{first, s.start})
		}
	})
	if m.err == nil && !m.index(budget) {
		m.err = ErrTooLarge
	}
	m.queue = queue{spans: make([]uint64, len(m.spans)/64+1)}
	return m.err
}

// Err returns the first failure of this pass.
func (m *Marker) Err() error { return m.err }

// Fail ends the pass with err, unless that is nil or the pass has failed already.
func (m *Marker) Fail(err error) {
	if m.err == nil {
		m.err = err
	}
}

// IsWhole reports whether the pass knows every span. It does not if pages changed hands while the list was read.
func (m *Marker) IsWhole() bool { return !m.hasOverlaps }

// Hide keeps the object at addr from ever being scanned, and reports whether it is in the heap.
//
// It is for the runtime's own objects, through which every goroutine is reachable. If it is a g, the
// goroutine's sudogs are hidden with it: the runtime reaches those too, and they lead to what it waits on.
func (m *Marker) Hide(addr uint64) bool {
	o := m.objectAt(addr)
	if o.bits != nil {
		*o.marks |= o.bit
		o.bits.hidden |= o.bit
	}
	return o.bits != nil
}

// mayHaveSudogs reports whether s has objects of the size to which that of a sudog is rounded.
func (m *Marker) mayHaveSudogs(s *span) bool {
	const sizeClassStep = 16
	return s.objectSize-m.layout.SudogSize < sizeClassStep
}

// isHidden reports whether addr is within a hidden object. The first word of a sudog is such an address.
func (m *Marker) isHidden(addr uint64) bool {
	o := m.objectAt(addr)
	return o.bits != nil && o.bits.hidden&o.bit != 0
}

// Await asks to be told when the object that contains addr is marked.
// It reports false if it is marked already, or outside the heap, as a global variable is.
func (m *Marker) Await(addr uint64) (id ObjectID, ok bool) {
	o := m.objectAt(addr)
	if o.bits == nil || *o.marks&o.bit != 0 {
		return 0, false
	}
	if o.bits.awaited&o.bit == 0 {
		o.bits.awaited |= o.bit
		m.awaiting++
	}
	return o.id, true
}

// Awaiting returns how many awaited objects are not marked.
func (m *Marker) Awaiting() int { return m.awaiting }

// TakeReached returns the awaited objects that were marked since the last call.
func (m *Marker) TakeReached() []ObjectID {
	reached := m.reached
	m.reached = nil
	return reached
}

// Mark marks the objects that some words point into. [Marker.Scan] goes on from those.
func (m *Marker) Mark(words ...uint64) {
	// Most of a pass is spent in this loop.
	low, arenas, marks := m.low, m.arenas, m.marks
	for _, addr := range words {
		slot := (addr - low) / arenaSize
		if slot >= uint64(len(arenas)) || arenas[slot] == nil {
			continue
		}
		p := &arenas[slot].pages[addr/pageSize%pagesPerArena]
		offset := uint64(p.offset) + addr%pageSize
		mark := uint64(p.firstMark) + offset*uint64(p.reciprocal)>>32
		if offset < uint64(p.size) && marks[mark/64]>>(mark%64)&1 == 0 {
			m.markNew(addr, mark)
		}
	}
}

// markNew marks the object that contains addr, whose mark has this number and is not set.
func (m *Marker) markNew(addr, mark uint64) {
	s, b, bit := m.spanAt(addr), &m.bits[mark/64], uint64(1)<<(mark%64)
	m.marks[mark/64] |= bit
	if b.awaited&bit != 0 {
		m.reached = append(m.reached, ObjectID(mark))
		m.awaiting--
	}
	if s.hasPointers {
		b.pending |= bit
		m.queue.add(s.id)
	}
}

// Scan marks what the marked objects point to. It returns after a few milliseconds' work, unless
// an object is very large, so that the caller can see whether it has its answer. It reports whether work is left.
func (m *Marker) Scan(ctx context.Context) (hasMore bool) {
	const spansAtOnce = 512
	for range spansAtOnce {
		id, ok := m.queue.next()
		if !ok || m.err != nil {
			return false
		}
		m.scanSpan(ctx, &m.spans[id])
		m.queue.remove(id)
	}
	return true
}

// scanSpan scans the pending objects of s, until it has none.
func (m *Marker) scanSpan(ctx context.Context, s *span) {
	words, mayHaveSudogs := m.bits[s.firstBits:][:s.bitWords()], m.mayHaveSudogs(s)
	for hasScanned := true; hasScanned; {
		hasScanned = false
		for w := range words {
			for b := &words[w]; b.pending != 0; hasScanned = true {
				i := w*64 + bits.TrailingZeros64(b.pending)
				b.pending &= b.pending - 1
				start := s.object(uint32(i))
				m.scanObject(ctx, start, start+s.objectSize, mayHaveSudogs)
			}
		}
	}
}

func (m *Marker) scanObject(ctx context.Context, start, end uint64, mayBeSudog bool) {
	for addr := start; addr < end; {
		words := m.wordsAt(ctx, addr, end)
		if len(words) == 0 || (mayBeSudog && addr == start && m.isHidden(words[0])) {
			return
		}
		m.Mark(words...)
		addr += uint64(len(words)) * wordSize
	}
}

// A queue has the spans with pending objects. It hands out the nearest in its direction, and turns if there is none.
type queue struct {
	// spans has a bit for each id.
	spans      []uint64
	at         uint32
	isDownward bool
}

func (q *queue) add(id uint32)    { q.spans[id/64] |= 1 << (id % 64) }
func (q *queue) remove(id uint32) { q.spans[id/64] &^= 1 << (id % 64) }

func (q *queue) next() (id uint32, ok bool) {
	for range 2 {
		if q.isDownward && q.moveDown() || !q.isDownward && q.moveUp() {
			return q.at, true
		}
		q.isDownward = !q.isDownward
	}
	return 0, false
}

func (q *queue) moveUp() bool {
	mask := ^uint64(0) << (q.at % 64)
	for w := int(q.at / 64); w < len(q.spans); w, mask = w+1, ^uint64(0) {
		if word := q.spans[w] & mask; word != 0 {
			q.at = uint32(w*64 + bits.TrailingZeros64(word))
			return true
		}
	}
	return false
}

func (q *queue) moveDown() bool {
	mask := ^uint64(0) >> (63 - q.at%64)
	for w := int(q.at / 64); w >= 0; w, mask = w-1, ^uint64(0) {
		if word := q.spans[w] & mask; word != 0 {
			q.at = uint32(w*64 + bits.Len64(word) - 1)
			return true
		}
	}
	return false
}
