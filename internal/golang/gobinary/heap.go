package gobinary

import (
	"cmp"
	"errors"
	"go/version"
	"reflect"
	"slices"
)

// A HeapLayout says where the runtime keeps what its collector marks, and what it marks from.
type HeapLayout struct {
	// AllSpans is the address of a []*mspan, and Cycle that of a uint32 which changes with each collection.
	AllSpans, Cycle uint64
	Span            SpanLayout
	Special         SpecialLayout
	Roots           RootLayout
	SudogSize       uint64

	segments [2]segmentLayout
}

// SpanLayout describes runtime.mspan, a run of pages with objects of one size.
type SpanLayout struct {
	Extent
	FirstByte, Pages, ObjectSize, Class, State uint64
	Specials, AllocBits                        uint64
	// Objects and FreeIndex are read as 16 bits, which is all that they have since Go 1.22.
	Objects, FreeIndex uint64
}

// SpecialLayout describes runtime.special, which heads the record of a finalizer, a weak pointer or the like.
type SpecialLayout struct {
	Size, Next, Kind uint64
	// Offset is that of the object in its span. It is read as 16 bits unless HasWideOffset is set.
	Offset        uint64
	HasWideOffset bool
	// ProfileKind is the kind of a sample of the heap profile, or zero if the release is unknown.
	ProfileKind uint8
}

// RootLayout describes the parts of g, m and p that a marker has to treat apart.
type RootLayout struct {
	// G is the part of a g that follows the bounds of its stack, whose end is the address of some other span.
	G Extent
	// Closure, Panic and Defer are in a g. Only these lead from it to variables on its stack.
	Closure, Panic, Defer uint64
	// DeferFunc and DeferNext are in a runtime._defer.
	DeferFunc, DeferNext uint64
	// SignalG is in an m.
	SignalG uint64
	// P is all of a p, and StaleInP its fields without pointers. Those are full of addresses that keep
	// nothing alive, such as the write barrier's buffer and the collector's queue.
	P        Extent
	StaleInP []Extent
}

// A segmentLayout has the offsets in runtime.moduledata that describe one [Segment].
type segmentLayout struct{ start, end, mask uint64 }

// A Segment is a range of global variables.
type Segment struct {
	Extent
	// Mask is the address of a bitmap, in which the bit of each word that is a pointer is set.
	Mask uint64
}

// FindHeap works out the layout of the heap. Few looks need it, so [Open] does not.
func (b *Binary) FindHeap() (*HeapLayout, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.Layout.Waits.SudogErr; err != nil {
		return nil, err
	}
	code := b.module.runtimeCode()
	g, p := b.openStruct(code, "runtime.malg", "runtime.g"), b.openStruct(code, "runtime.procresize", "runtime.p")
	h := &HeapLayout{SudogSize: g.follow("waiting").typ.size()}

	// The field is an array of pointers, whose descriptor has its element where that of a pointer has.
	alloc := p.follow("mcache").follow("alloc").typ
	span := &structReader{typ: typeRef{b.module, b.tables.uint64(alloc.addr + typeElem)}.base()}
	err := cmp.Or(
		h.findSpan(span), h.findSpecial(span.follow("specials"), release(b.Version)), h.findRoots(g, p),
		h.findSegments(b.openStruct(code, "runtime.modulesinit", "runtime.moduledata")))
	if err != nil {
		return nil, err
	}
	return h, b.findAllSpans(h, code)
}

// unsigned returns the offset of an integer that has 16 bits in some releases and 64 in others.
func (r *structReader) unsigned(path string) (offset uint64, isWide bool) {
	if offset, ok := r.find(path, wordSize); ok {
		return offset, true
	}
	return r.offset(path, 2), false
}

// withoutPointers returns the places of the fields that have none, whatever addresses they may hold.
// It looks into the structs within the struct too.
func (r *structReader) withoutPointers() (extents []Extent) {
	const pointerBytes = 8 // the offset of abi.Type.PtrBytes
	mem, size := r.typ.module.mem, r.whole().End
	found := []field{{typ: r.typ}}
	for i := 0; i < len(found) && i < maxFields; i++ {
		switch f := found[i]; {
		case f.offset > size || f.typ.size() > size-f.offset:
		case mem.uint64(f.typ.addr+pointerBytes) == 0:
			extents = append(extents, Extent{f.offset, f.offset + f.typ.size()})
		case f.typ.kind() == reflect.Struct:
			fields := mem.uint64(f.typ.addr + typeFields)
			for j := range min(mem.uint64(f.typ.addr+typeFields+wordSize), maxFields) {
				at := fields + j*fieldSize
				found = append(found, field{f.offset + mem.uint64(at+2*wordSize), typeRef{r.typ.module, mem.uint64(at + wordSize)}})
			}
		}
	}
	return extents
}

// whole returns the extent of the struct, which has to hold every field that was looked up.
func (r *structReader) whole() Extent {
	size := r.typ.size()
	if size > maxStructSize || size < r.extent.End || size%wordSize != 0 {
		r.err = cmp.Or(r.err, errors.New("no sound size of "+r.typ.name()))
	}
	return Extent{0, size}
}

func (h *HeapLayout) findSpan(span *structReader) error {
	h.Span = SpanLayout{
		FirstByte: span.word("startAddr"), Pages: span.word("npages"), ObjectSize: span.word("elemsize"),
		Class: span.offset("spanclass", 1), State: span.offset("state", 1),
		Specials: span.word("specials"), AllocBits: span.word("allocBits"),
	}
	h.Span.Objects, _ = span.unsigned("nelems")
	h.Span.FreeIndex, _ = span.unsigned("freeindex")
	h.Span.Extent = span.extent
	return span.err
}

func (h *HeapLayout) findSpecial(special *structReader, release string) error {
	l := &h.Special
	l.Next, l.Kind = special.word("next"), special.offset("kind", 1)
	l.Offset, l.HasWideOffset = special.unsigned("offset")
	l.Size = special.whole().End
	switch {
	case release == "" || version.Compare(release, newestRelease) > 0:
	case version.Compare(release, "go1.25") >= 0:
		l.ProfileKind = 4
	case version.Compare(release, "go1.23") >= 0:
		l.ProfileKind = 3
	default:
		l.ProfileKind = 2
	}
	return special.err
}

func (h *HeapLayout) findRoots(g, p *structReader) error {
	deferred, m := g.follow("_defer"), g.follow("m")
	h.Roots = RootLayout{
		Closure: g.word("sched.ctxt"), Panic: g.word("_panic"), Defer: g.word("_defer"),
		DeferFunc: deferred.word("fn"), DeferNext: deferred.word("link"), SignalG: m.word("gsignal"),
		P: p.whole(), StaleInP: p.withoutPointers(),
	}
	// The first of the fields above is the first after the bounds of the stack.
	h.Roots.G = Extent{g.extent.Start, g.whole().End}
	return cmp.Or(g.err, deferred.err, m.err, p.err)
}

func (h *HeapLayout) findSegments(module *structReader) error {
	for i, name := range []string{"data", "bss"} {
		h.segments[i] = segmentLayout{module.word(name), module.word("e" + name), module.word("gc" + name + "mask.bytedata")}
	}
	return module.err
}

// findAllSpans finds mheap_.allspans. It follows mheap_.sweepgen, which gcSweep advances.
func (b *Binary) findAllSpans(h *HeapLayout, code runtimeCode) error {
	const (
		landmark = "runtime.gcSweep"
		// The runtime makes the list with room for leastCapacity spans.
		leastCapacity, maxSpans, heapPage = 8192, 1 << 28, 8192
	)
	for i := range b.module.count {
		if f := b.module.function(i); f.entry < f.end && b.module.name(f.nameOffset) == landmark {
			code.funcs[landmark] = f
			break
		}
	}
	operands := code.operands(landmark)
	i := slices.IndexFunc(operands, func(addr uint64) bool {
		data, n := b.sliceAt(addr+wordSize, maxSpans)
		if n == 0 || b.live.uint64(addr+3*wordSize) < leastCapacity {
			return false
		}
		firstByte := b.live.uint64(b.live.uint64(data) + h.Span.FirstByte)
		return firstByte != 0 && firstByte%heapPage == 0
	})
	if i < 0 {
		return errors.New("no list of spans")
	}
	h.Cycle, h.AllSpans = operands[i], operands[i]+wordSize
	return nil
}

// Segments returns the global variables with pointers, those of plugins too.
func (b *Binary) Segments(h *HeapLayout) []Segment {
	var segments []Segment
	for module, n := b.module.addr, 0; module != 0 && n < maxPlugins; n++ {
		for _, l := range h.segments {
			segments = append(segments, Segment{
				Extent: Extent{b.live.uint64(module + l.start), b.live.uint64(module + l.end)},
				Mask:   b.live.uint64(module + l.mask),
			})
		}
		module = b.live.uint64(module + b.Layout.nextModule)
	}
	return segments
}
