//go:build linux

package golang

import (
	"context"

	"github.com/vtdiag/vtdiag/internal/golang/gobinary"
	"github.com/vtdiag/vtdiag/internal/golang/heap"
)

const (
	// maxSpans is more than fit the budget.
	maxSpans = 1 << 22
	// largeTables is the number of spans and goroutines from which a search counts as large.
	largeTables = 200_000
	// maxStackSize is twice the runtime's default limit, and maxDefers bounds the walk of a goroutine's list.
	maxStackSize = 1 << 31
	maxDefers    = 1 << 12
)

// allSpans returns the runtime's list of spans.
func (s *leakSearch) allSpans() ([]uint64, error) {
	spans, ok := s.pointers(s.layout.AllSpans, maxSpans)
	switch {
	case ok:
		return spans, nil
	case s.word(s.layout.AllSpans+wordSize) > maxSpans:
		return nil, heap.ErrTooLarge
	default:
		return nil, heap.ErrCorrupt
	}
}

// beginMarking starts a pass of the marker, and hides the runtime's objects from it: the goroutines at addrs, and
// what else has addresses that keep nothing alive.
func (s *leakSearch) beginMarking(ctx context.Context, addrs []uint64) error {
	spans, err := s.allSpans()
	if err != nil {
		return err
	}
	s.isLarge = len(spans)+len(addrs) > largeTables
	if err := s.marker.Begin(ctx, spans, leakBudget-len(addrs)*goroutineCost); err != nil {
		return err
	}
	processors, isSound := s.pointers(s.binary.Globals.AllP, gobinary.MaxProcessors)
	for _, list := range [][]uint64{addrs, processors} {
		for _, addr := range list {
			// These were listed before the spans, or never change, so a list of spans that lacks one is wrong.
			isSound = (s.marker.Hide(addr) || !s.marker.IsWhole()) && isSound
		}
	}
	if !isSound || len(addrs) == 0 {
		return heap.ErrCorrupt
	}
	threads, _ := s.listThreads(nil)
	for _, m := range threads {
		s.marker.Hide(m.g0)
		s.marker.Hide(s.word(m.addr + s.layout.Roots.SignalG))
	}
	return nil
}

// markGlobals marks from the global variables, and from the processors, which have the timers that are set.
func (s *leakSearch) markGlobals(ctx context.Context) {
	for _, segment := range s.binary.Segments(s.layout) {
		s.marker.MarkGlobals(ctx, segment)
	}
	processors, ok := s.pointers(s.binary.Globals.AllP, gobinary.MaxProcessors)
	if !ok {
		s.marker.Fail(heap.ErrCorrupt)
	}
	for _, addr := range processors {
		data := s.bytes(addr, s.layout.Roots.P.Size())
		for _, stale := range s.layout.Roots.StaleInP {
			clear(data[stale.Start:stale.End])
		}
		s.marker.MarkBytes(data)
	}
}

// A stackRoots marks from goroutines.
type stackRoots struct {
	*leakSearch
	scanner *gobinary.StackScanner
	copier  stackCopier
	// entries has, by the address of its g, the ways into each stack of the current chunk that has any.
	entries map[uint64]stackEntries
	live    []uint64
}

// stackEntries are the pointers in a g that may lead to variables on its stack.
type stackEntries struct{ closure, panic, deferred uint64 }

// mark marks from the goroutines at addrs: from each g, and from what its frames still use.
func (r *stackRoots) mark(ctx context.Context, addrs []uint64) {
	l := &r.layout.Roots
	r.entries = map[uint64]stackEntries{}
	r.each(addrs, l.G, func(i int, data []byte) {
		if len(data) == 0 {
			return
		}
		r.marker.MarkBytes(data)
		g := fields{data, l.G.Start}
		if e := (stackEntries{g.word(l.Closure), g.word(l.Panic), g.word(l.Defer)}); e != (stackEntries{}) {
			r.entries[addrs[i]] = e
		}
	})
	r.copier.moved = r.copier.moved[:0]
	for rest := addrs; len(rest) > 0 && r.err == nil && ctx.Err() == nil; {
		n := r.copier.copyStacks(r.reader, rest)
		r.copier.visitStacks(r.reader, rest[:n], func(s *stackCopy) { r.markStack(ctx, s) })
		rest = rest[n:]
	}
	for _, g := range r.readGs(r.copier.moved, nil) {
		r.markWholeStack(ctx, &g, g.lo)
	}
}

// markStack marks from the live pointers of a stack, or from all its words if those cannot be told.
func (r *stackRoots) markStack(ctx context.Context, s *stackCopy) {
	l, entries := &r.layout.Roots, r.entries[s.addr]
	r.live = append(r.live[:0], entries.closure, entries.panic)
	// A record of a deferred call may be in the heap while its closure is on the stack.
	next := entries.deferred
	for n := 0; next != 0 && n < maxDefers; n++ {
		r.live = append(r.live, next, r.word(next+l.DeferFunc))
		next = r.word(next + l.DeferNext)
	}
	isKnown := next == 0 && s.frames[len(s.frames)-1].SP == s.g.top
	if isKnown {
		r.live, isKnown = r.scanner.AppendLive(r.live, s.frames, s.data)
	}
	if isKnown {
		r.marker.Mark(r.live...)
	} else {
		r.markWholeStack(ctx, &s.g, s.g.sp)
	}
}

// markWholeStack marks from every word of g's stack above sp.
func (r *stackRoots) markWholeStack(ctx context.Context, g *g, sp uint64) {
	if !g.alive() {
		return
	}
	if sp < g.lo || sp >= g.hi || g.hi-g.lo > maxStackSize {
		r.marker.Fail(heap.ErrCorrupt)
	}
	r.marker.MarkRange(ctx, sp, g.hi)
}
