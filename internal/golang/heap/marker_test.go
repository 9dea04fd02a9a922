//go:build linux

package heap

import (
	"errors"
	"os"
	"slices"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"github.com/vtdiag/vtdiag/internal/golang/gobinary"
	"github.com/vtdiag/vtdiag/internal/proc"
)

// modelSpan is the layout of the records of a model.
var modelSpan = gobinary.SpanLayout{
	End: 72, FirstByte: 0, Pages: 8, ObjectSize: 16, Class: 24, State: 32,
	Specials: 40, AllocBits: 48, Objects: 56, FreeIndex: 64,
}

// A model is a heap in memory that the test has mapped. Its first page has the records of its spans.
type model struct {
	memory  []byte
	base    uint64
	records []uint64
	objects []modelObject
}

type modelObject struct {
	addr, size  uint64
	hasPointers bool
	links       []int
}

func (m *model) set(addr, value uint64) { order.PutUint64(m.memory[addr-m.base:], value) }

// newModel draws spans of several sizes with gaps between them, and a graph on a few objects of each.
func newModel(t *rapid.T) *model {
	const maxSpans, maxPagesOfSpan = 40, 40
	mapped, err := unix.Mmap(-1, 0, (maxSpans*maxPagesOfSpan+2)*pageSize,
		unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = unix.Munmap(mapped) })
	m := &model{memory: mapped, base: uint64(uintptr(unsafe.Pointer(&mapped[0])))}
	start := (m.base + 2*pageSize) &^ (pageSize - 1)
	for i := range uint64(rapid.IntRange(1, maxSpans).Draw(t, "spans")) {
		shape := rapid.SampledFrom([][2]uint64{{8, 1}, {48, 1}, {1408, 2}, {27264, 10}, {20 * pageSize, 20}}).Draw(t, "shape")
		size, pages, hasPointers := shape[0], shape[1], rapid.IntRange(0, 4).Draw(t, "class") > 0
		record, count := m.base+i*modelSpan.End, pages*pageSize/size
		fields := []uint64{start, pages, size, 1, spanInUse, 0, m.base, count, count}
		if hasPointers {
			fields[3] = 0
		}
		for j, value := range fields {
			m.set(record+uint64(j)*wordSize, value)
		}
		m.records = append(m.records, record)
		for _, index := range rapid.SliceOfNDistinct(rapid.Uint64Range(0, count-1), 1, 6, rapid.ID).Draw(t, "objects") {
			m.objects = append(m.objects, modelObject{addr: start + index*size, size: size, hasPointers: hasPointers})
		}
		start += (pages + rapid.SampledFrom([]uint64{0, 0, 1, 20}).Draw(t, "gap")) * pageSize
	}
	for i := range m.objects {
		from := &m.objects[i]
		anySlot := rapid.Uint64Range(0, from.size/wordSize-1)
		for _, slot := range rapid.SliceOfNDistinct(anySlot, 0, 3, rapid.ID).Draw(t, "slots") {
			to := rapid.IntRange(0, len(m.objects)-1).Draw(t, "target")
			m.set(from.addr+slot*wordSize, m.objects[to].addr+rapid.Uint64Range(0, m.objects[to].size-1).Draw(t, "offset"))
			if from.hasPointers {
				from.links = append(from.links, to)
			}
		}
	}
	return m
}

// reach adds to a set all that an object leads to.
func (m *model) reach(set map[int]bool, from int) map[int]bool {
	if !set[from] {
		set[from] = true
		for _, to := range m.objects[from].links {
			m.reach(set, to)
		}
	}
	return set
}

// check finishes the marking, and compares the marks with want.
func (m *model) check(t *rapid.T, marker *Marker, want map[int]bool) {
	for marker.Scan(t.Context()) {
	}
	if err := marker.Err(); err != nil {
		t.Fatal(err)
	}
	for i, o := range m.objects {
		if got := marker.objectAt(o.addr + o.size - 1); (*got.marks&got.bit != 0) != want[i] {
			t.Fatalf("object %d at %#x: got marked=%t", i, o.addr, !want[i])
		}
	}
}

func TestMarksAndReferrersAreThoseOfAModel(t *testing.T) {
	self, err := proc.Open(os.Getpid())
	if err != nil {
		t.Fatal(err)
	}
	defer self.Close()
	layout := &gobinary.HeapLayout{Span: modelSpan, SudogSize: 104}
	marker := NewMarker(self, layout)
	rapid.Check(t, func(t *rapid.T) {
		m := newModel(t)
		layout.Cycle = m.base
		if err := marker.Begin(t.Context(), m.records, 100); !errors.Is(err, ErrTooLarge) {
			t.Fatalf("with a tiny budget got %v", err)
		}
		if err := marker.Begin(t.Context(), rapid.Permutation(m.records).Draw(t, "order"), 1<<20); err != nil {
			t.Fatal(err)
		}
		anyObject := rapid.IntRange(0, len(m.objects)-1)
		root, suspect := anyObject.Draw(t, "root"), anyObject.Draw(t, "suspect")
		id, _ := marker.Await(m.objects[suspect].addr)
		marker.Mark(m.objects[root].addr)
		marked := m.reach(map[int]bool{}, root)
		m.check(t, marker, marked)
		if reached := marker.TakeReached(); slices.Equal(reached, []ObjectID{id}) != marked[suspect] {
			t.Fatalf("got the reached objects %v, while %d is awaited and marked=%t", reached, id, marked[suspect])
		}

		held := anyObject.Draw(t, "held")
		marker.SetIsland(t.Context(), func() { marker.Mark(m.objects[held].addr) })
		m.check(t, marker, marked)
		marker.MarkReferred(t.Context(), m.records)
		island := m.reach(m.reach(map[int]bool{}, suspect), held)
		for i, o := range m.objects {
			for _, to := range o.links {
				if !island[i] && island[to] {
					m.reach(marked, to)
				}
			}
		}
		m.check(t, marker, marked)
	})
}
