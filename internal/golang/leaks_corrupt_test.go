//go:build linux

package golang

import (
	"errors"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/golang/gobinary"
	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// A leakVictim is a stopped leak-cases, with the places of what a search reads.
type leakVictim struct {
	victim
	names  map[uint64]string
	layout *gobinary.HeapLayout
	// spans has the records of those with objects that have pointers, and special is one of a finalizer or the like.
	spans   []uint64
	special uint64
}

func startLeakVictim(t testing.TB) leakVictim {
	t.Helper()
	target := testtarget.Start(t, testtarget.Build(t, testtarget.Options{}), "leak-cases")
	target.Settle(t, 0)
	v := leakVictim{victim: openVictim(t, target), names: caseNames(t, target)}
	layout, err := v.binary.FindHeap()
	if err != nil {
		t.Fatal(err)
	}
	v.layout = layout
	l := &v.layout.Span
	spans, _ := v.pointers(v.layout.AllSpans, maxSpans)
	for _, addr := range spans {
		if v.bytes(addr+l.State, 1)[0] == 1 && v.bytes(addr+l.Class, 1)[0]&1 == 0 {
			v.spans, v.special = append(v.spans, addr), max(v.special, v.word(addr+l.Specials))
		}
	}
	return v
}

// search looks for leaks, which must cost no more memory than the bound.
func (v leakVictim) search(t *testing.T, limit time.Duration) *dump.Dump {
	t.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	d := searchLeaks(t, v.Process, limit)
	runtime.ReadMemStats(&after)
	if mb := (after.TotalAlloc - before.TotalAlloc) >> 20; mb > 256 {
		t.Errorf("allocated %d MB", mb)
	}
	return d
}

// wantUndecided checks that a search has given a note with a phrase, and no answer that needs the heap.
func (v leakVictim) wantUndecided(t *testing.T, d *dump.Dump, phrase string) {
	t.Helper()
	if !strings.Contains(strings.Join(d.Notes, " "), phrase) || d.LeakSearch.Undecided == 0 {
		t.Errorf("got the notes %q and the search %+v, want it undecided with %q", d.Notes, d.LeakSearch, phrase)
	}
	for name := range leaksByName(d, v.names) {
		if !strings.HasSuffix(name, "-nil") {
			t.Errorf("%q is said to have leaked", name)
		}
	}
}

func TestACorruptHeapCostsANoteAndGivesNoAnswer(t *testing.T) {
	v := startLeakVictim(t)
	if d := v.search(t, time.Minute); leaksByName(d, v.names)["leak-receive"] == "" || len(d.Notes) > 0 {
		t.Fatalf("the sound heap gives the leaks %v and the notes %q", leaksByName(d, v.names), d.Notes)
	}
	const unmapped = 1 << 46
	l, span := &v.layout.Span, v.spans[len(v.spans)/2]
	ofGoroutine := v.spans[slices.IndexFunc(v.spans, func(addr uint64) bool {
		return v.allGoroutines()[0]-v.word(addr+l.FirstByte) < v.word(addr+l.Pages)*8192
	})]
	for name, c := range map[string]struct {
		pokes  map[uint64]uint64
		phrase string
	}{
		"no list":          {map[uint64]uint64{v.layout.AllSpans: unmapped}, "no list of spans"},
		"unmapped record":  {map[uint64]uint64{v.word(v.layout.AllSpans) + wordSize: unmapped}, "corrupt"},
		"no object size":   {map[uint64]uint64{span + l.ObjectSize: 0}, "corrupt"},
		"huge objects":     {map[uint64]uint64{span + l.ObjectSize: 1 << 40}, "corrupt"},
		"endless span":     {map[uint64]uint64{span + l.Pages: 1 << 60}, "corrupt"},
		"misplaced span":   {map[uint64]uint64{ofGoroutine + l.FirstByte: unmapped}, "corrupt"},
		"cyclic specials":  {map[uint64]uint64{v.special + v.layout.Special.Next: v.special}, "corrupt"},
		"unmapped special": {map[uint64]uint64{v.special + v.layout.Special.Next: unmapped}, "corrupt"},
		"vast heap": {map[uint64]uint64{
			span + l.FirstByte: unmapped, span + l.Pages: 1 << 32, span + l.ObjectSize: 1 << 45,
			span + l.Objects: v.word(span+l.Objects)&^0xffff | 1,
		}, "too large"},
	} {
		t.Run(name, func(t *testing.T) {
			for addr, value := range c.pokes {
				v.poke(t, addr, value)
			}
			v.wantUndecided(t, v.search(t, time.Minute), c.phrase)
		})
	}
	t.Run("no time", func(t *testing.T) { v.wantUndecided(t, v.search(t, time.Nanosecond), "reached its limit") })
	t.Run("missing layout", func(t *testing.T) {
		v.binary.Layout.Waits.SudogErr = errors.New("no such field")
		v.wantUndecided(t, v.search(t, time.Minute), "can ever wake: the runtime has no such field")
	})
}

// FuzzLeaks corrupts what a search for leaks reads. The answer may then be wrong, but it has to come within the bounds.
func FuzzLeaks(f *testing.F) {
	v := startLeakVictim(f)
	places := []uint64{v.layout.AllSpans, v.layout.AllSpans + wordSize, v.special, v.special + wordSize}
	add := func(addr uint64, extent gobinary.Extent) {
		for offset := extent.Start; offset < extent.End; offset += wordSize {
			places = append(places, addr+offset)
		}
	}
	for _, span := range v.spans[:4] {
		add(span, v.layout.Span.Extent)
	}
	for id, name := range v.names {
		if name == "decoy-loop-deferrer" || name == "leak-select" {
			addr, g := findG(f, v.reader, id)
			add(addr, gobinary.Extent{End: v.layout.Roots.G.End})
			add(g.sudog, v.binary.Layout.Waits.Sudog.Extent)
			add(g.sp, gobinary.Extent{End: g.top - g.sp})
		}
	}
	for i := range uint16(24) {
		f.Add(i*i, uint64(1)<<(i*5%64), i%3 == 0)
	}
	f.Fuzz(func(t *testing.T, place uint16, value uint64, isPointer bool) {
		if isPointer {
			value = places[value%uint64(len(places))]
		}
		v.poke(t, places[int(place)%len(places)], value)
		if d := v.search(t, time.Second); d.LeakSearch.Undecided > 0 && len(d.Notes) == 0 {
			t.Errorf("the search %+v has no note", d.LeakSearch)
		}
	})
}
