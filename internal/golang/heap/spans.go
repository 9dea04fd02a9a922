//go:build linux

package heap

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"unsafe"

	"github.com/vtdiag/vtdiag/internal/golang/gobinary"
)

const (
	wordSize = 8
	// These are the runtime's on every 64-bit Linux.
	pageSize      = 8192
	pagesPerArena = 8192
	arenaSize     = pagesPerArena * pageSize
	addressLimit  = 1 << 48
	maxSmallSize  = 32 << 10

	spanInUse = 1 // runtime.mSpanInUse: it has objects, and is neither free nor a stack
	// readChunk is how many of the runtime's records are read at once.
	readChunk = 1024
)

var order = binary.LittleEndian

var (
	// ErrTooLarge means that the tables for the heap would exceed their budget.
	ErrTooLarge = errors.New("the heap is too large")
	// ErrCorrupt means that the runtime's records make no sense. In a process that runs, they may only be torn.
	ErrCorrupt = errors.New("the runtime's records of its heap are corrupt")
)

// A span is a run of objects of one size. The zero span contains nothing.
type span struct {
	// start and size cover the objects, and not the runtime's bitmaps after them.
	start, size uint64
	objectSize  uint64
	// reciprocal turns the division by objectSize into a multiplication. It is zero if there is one object.
	reciprocal uint32
	// firstBits is where in the table the bits of its objects begin, and id where the span is.
	firstBits, id uint32
	objects       uint16
	hasPointers   bool
}

func (s *span) contains(addr uint64) bool { return addr-s.start < s.size }

// index returns the number of the object that contains addr.
func (s *span) index(addr uint64) uint32 {
	return uint32((addr - s.start) * uint64(s.reciprocal) >> 32)
}

func (s *span) object(index uint32) uint64 { return s.start + uint64(index)*s.objectSize }

func (s *span) bitWords() uint32 { return (uint32(s.objects) + 63) / 64 }

// objectBits has a bit in each word for each of 64 objects. Their marks are kept apart.
type objectBits struct {
	// pending objects are marked, and yet to be scanned.
	pending uint64
	// awaited objects are reported when they are marked. hidden ones are marked, and never scanned.
	awaited, hidden uint64
	// island is for referrers.go.
	island uint64
}

// A record is a copy of a runtime.mspan.
type record struct {
	layout *gobinary.SpanLayout
	data   []byte
}

func (r record) word(offset uint64) uint64  { return order.Uint64(r.data[offset-r.layout.Start:]) }
func (r record) short(offset uint64) uint16 { return order.Uint16(r.data[offset-r.layout.Start:]) }
func (r record) byte(offset uint64) byte    { return r.data[offset-r.layout.Start] }

// span returns what r describes, and whether the runtime can have made such a span.
func (r record) span() (span, bool) {
	l := r.layout
	s := span{
		start: r.word(l.FirstByte), objectSize: r.word(l.ObjectSize), objects: r.short(l.Objects),
		hasPointers: r.byte(l.Class)&1 == 0,
	}
	pages := r.word(l.Pages)
	s.size = s.objectSize * uint64(s.objects)
	isPlaced := s.start != 0 && s.start%pageSize == 0 && s.start < addressLimit && pages <= (addressLimit-s.start)/pageSize
	isFilled := s.size > 0 && s.objectSize < addressLimit && s.objectSize%wordSize == 0 && s.size <= pages*pageSize
	if !isPlaced || !isFilled || s.objects == 1 {
		return s, isPlaced && isFilled
	}
	s.reciprocal = uint32((1<<32-1)/s.objectSize + 1)
	return s, s.objectSize <= maxSmallSize && s.index(s.start+s.size-1) == uint32(s.objects)-1
}

// eachSpan reads the runtime.mspan at each of addrs, and visits those that have objects.
func (m *Marker) eachSpan(ctx context.Context, addrs []uint64, visit func(addr uint64, s span, r record)) {
	l := &m.layout.Span
	for chunk := range slices.Chunk(addrs, readChunk) {
		m.records.Reset()
		for _, addr := range chunk {
			m.records.Add(addr+l.Start, l.Size())
		}
		m.Fail(cmp.Or(context.Cause(ctx), m.memory.Read(&m.records)))
		for i := 0; i < len(chunk) && m.err == nil; i++ {
			r := record{l, m.records.Piece(i)}
			if r.data == nil {
				m.Fail(ErrCorrupt)
			} else if r.byte(l.State) != spanInUse {
				continue
			} else if s, ok := r.span(); ok {
				visit(chunk[i], s, r)
			} else {
				m.Fail(ErrCorrupt)
			}
		}
		if m.err != nil {
			return
		}
	}
}

// A table leads from an address to its span, and to the bits of its object.
type table struct {
	// spans is in order of address, after the zero span.
	spans []span
	// marks and bits have an element for each 64 objects of a span.
	marks []uint64
	bits  []objectBits
	// arenas describes the pages from the address low on. An element is nil if it has no spans.
	arenas []*arena
	low    uint64
	// hasOverlaps says that a span was left out, since another has its pages.
	hasOverlaps bool
}

type arena struct {
	spanIDs [pagesPerArena]uint32
	pages   [pagesPerArena]page
}

// A page has all that it takes to find the mark of an address. Most pointers lead to objects that are marked already,
// so a pass is as fast as these and the marks are compact.
type page struct {
	// offset is the page's within its span, and size the span's. A large object counts anew from each page.
	offset, size uint32
	reciprocal   uint32
	firstMark    uint32 // in bits
}

func (s *span) page(addr uint64) page {
	if s.objects == 1 {
		return page{size: uint32(min(s.start+s.size-addr, pageSize)), firstMark: s.firstBits * 64}
	}
	return page{uint32(addr - s.start), uint32(s.size), s.reciprocal, s.firstBits * 64}
}

// spanAt returns the span whose pages include addr, or the zero span.
func (t *table) spanAt(addr uint64) *span {
	if i := (addr - t.low) / arenaSize; i < uint64(len(t.arenas)) && t.arenas[i] != nil {
		return &t.spans[t.arenas[i].spanIDs[addr/pageSize%pagesPerArena]]
	}
	return &t.spans[0]
}

// An ObjectID stands for one object during one pass. It is the number of its mark.
type ObjectID uint32

// An object is a place in a table. It is zero for an address outside the heap.
type object struct {
	id ObjectID
	// bit is the object's in marks, and in each word of bits.
	marks *uint64
	bits  *objectBits
	bit   uint64
}

func (t *table) objectAt(addr uint64) object {
	s := t.spanAt(addr)
	if !s.contains(addr) {
		return object{}
	}
	i := s.index(addr)
	return object{ObjectID(s.firstBits*64 + i), &t.marks[s.firstBits+i/64], &t.bits[s.firstBits+i/64], 1 << (i % 64)}
}

// index makes the rest of the table from its spans. It reports false if that would take more bytes than budget.
func (t *table) index(budget int) bool {
	slices.SortFunc(t.spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	kept, bitWords, arenas := t.spans[:1], uint32(0), 0
	end := uint64(0) // of the last span that was kept
	for _, s := range t.spans[1:] {
		if s.start < end {
			t.hasOverlaps = true
			continue
		}
		arenas += int((s.start+s.size-1)/arenaSize - max(s.start/arenaSize, (end+arenaSize-1)/arenaSize) + 1)
		s.id, s.firstBits = uint32(len(kept)), bitWords
		kept, bitWords, end = append(kept, s), bitWords+s.bitWords(), s.start+s.size
	}
	t.spans, t.arenas, t.marks, t.bits = kept, nil, t.marks[:0], t.bits[:0]
	if len(kept) == 1 {
		return true
	}
	t.low = kept[1].start &^ (arenaSize - 1)
	slots := int((end-t.low)/arenaSize + 1)
	const bytesPerBitWord = wordSize + int(unsafe.Sizeof(objectBits{}))
	if slots*wordSize+arenas*int(unsafe.Sizeof(arena{}))+int(bitWords)*bytesPerBitWord > budget {
		return false
	}

	t.bits = slices.Grow(t.bits, int(bitWords))[:bitWords]
	t.marks = slices.Grow(t.marks, int(bitWords))[:bitWords]
	clear(t.bits)
	clear(t.marks)
	t.arenas = make([]*arena, slots)
	for _, s := range kept[1:] {
		for addr := s.start; addr < s.start+s.size; addr += pageSize {
			slot, i := (addr-t.low)/arenaSize, addr/pageSize%pagesPerArena
			if t.arenas[slot] == nil {
				t.arenas[slot] = new(arena)
			}
			t.arenas[slot].spanIDs[i], t.arenas[slot].pages[i] = s.id, s.page(addr)
		}
	}
	return true
}
