//go:build linux

package golang

import (
	"cmp"
	"context"
	"hash/maphash"
	"slices"
	"sort"
	"strings"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/golang/gobinary"
	"github.com/vtdiag/vtdiag/internal/golang/heap"
)

// A sleeper is a goroutine that only another can wake, through an object in the heap.
type sleeper struct {
	// addr is that of its g.
	addr uint64
	// suspect is nil if nobody has asked about it.
	suspect *suspect
	// turn stands for this one wait of it.
	turn uint32
	// isReached says that one of its objects is marked. Unless it is gated, it is then awake.
	isReached, isGated, isAwake bool
}

// turnOf returns a number other than zero that changes if g leaves its wait.
func turnOf(g *g) uint32 {
	if !g.waiting() {
		return 1
	}
	return uint32(maphash.Comparable(markSeed, [...]uint64{g.id, uint64(g.seq), g.sudog, g.pc})) | 2
}

// An await says that the sleeper with an index waits on an object.
type await struct {
	object  heap.ObjectID
	sleeper uint32
}

// A leakPass marks the heap once.
type leakPass struct {
	*leakSearch
	// unscanned has the goroutines that can run, and whose stacks are yet to be marked from.
	unscanned []uint64
	// asleep counts the suspects without a verdict that are not awake.
	asleep int
	gates  []*gate
	// hasHiddenRoots says that there are pointers which the pass cannot see, such as those in registers.
	hasHiddenRoots bool

	stacks stackRoots
}

func (s *leakSearch) newPass() *leakPass {
	s.sleepers, s.awaits = s.sleepers[:0], s.awaits[:0]
	for i := range s.suspects {
		s.suspects[i].isUnreached = false
	}
	return &leakPass{leakSearch: s, stacks: stackRoots{leakSearch: s, scanner: s.binary.NewStackScanner()}}
}

// run drops the suspects that it shows to be reachable. If the process stands still, it gives the others
// their verdicts. If not, it searches for what refers to them, and reports that it has.
func (p *leakPass) run(ctx context.Context) (hasSearched bool, err error) {
	stillness := p.noteClocks()
	if err := p.markFromRoots(ctx); err != nil {
		return false, err
	}
	isStill := p.asleep > 0 && !p.hasHiddenRoots && p.marker.IsWhole() && stillness.holds()
	if !isStill {
		p.catchUp(ctx)
	}
	p.eachAsleep(func(s *sleeper) { s.suspect.isUnreached = true })

	switch {
	case p.asleep == 0:
	case isStill:
		verdicts := p.judgeStill(ctx)
		if p.failure(ctx) == nil && (len(p.gates) == 0 || stillness.holds()) {
			for i, v := range verdicts {
				p.suspects[i].verdict = max(p.suspects[i].verdict, v)
			}
		}
	default:
		p.searchReferrers(ctx)
		p.findCycles(ctx, true)
		hasSearched = true
	}
	if err := p.failure(ctx); err != nil {
		return false, err
	}
	p.suspects = slices.DeleteFunc(p.suspects, func(c suspect) bool { return !c.isUnreached && c.verdict == undecided })
	return hasSearched, nil
}

func (p *leakPass) failure(ctx context.Context) error {
	return cmp.Or(p.err, p.marker.Err(), context.Cause(ctx))
}

func (p *leakPass) markFromRoots(ctx context.Context) error {
	goroutines := p.allGoroutines()
	if err := p.beginMarking(ctx, goroutines); err != nil {
		return err
	}
	if err := p.findSleepers(ctx, goroutines); err != nil {
		return err
	}
	p.closeGates()
	for i := range p.sleepers {
		if p.sleepers[i].isReached {
			p.reach(&p.sleepers[i])
		}
	}
	if p.asleep > 0 {
		p.markGlobals(ctx)
		p.marker.MarkSpecials(ctx)
		p.propagate(ctx)
	}
	return p.failure(ctx)
}

// findSleepers sorts the goroutines at addrs into sleepers and those that can run.
func (p *leakPass) findSleepers(ctx context.Context, addrs []uint64) error {
	p.sleepers, p.awaits = slices.Grow(p.sleepers, len(addrs)), slices.Grow(p.awaits, len(addrs))
	waits := waitReader{waitContext: new(waitContext)}
	finalizers := finalizerCheck{reader: p.reader, isFinalizer: map[uint64]bool{}}
	var gs []g
	origins, traces := make([]gobinary.Origin, goroutineChunk), make([]*trace, goroutineChunk)
	for chunk := range slices.Chunk(addrs, goroutineChunk) {
		gs = p.readGs(chunk, gs)
		clear(origins)
		for i := range gs {
			if gs[i].waiting() {
				origins[i] = gs[i].saved()
			}
		}
		waits.reset(p.reader, len(chunk))
		p.unwindStacks(gs, origins, func(i int, s stack, data []byte) {
			traces[i] = s.trace
			waits.begin(&waits.waiters[i], chunk[i], &gs[i], s.trace, data)
		})
		waits.readSudogs()

		for i, addr := range chunk {
			g, w := &gs[i], &waits.waiters[i]
			if !g.alive() {
				continue
			}
			p.hasHiddenRoots = p.hasHiddenRoots || (!g.waiting() && g.status != statusSyscall) || finalizers.isBusy(g)
			if isSleeper(g, w) {
				p.addSleeper(addr, g, w, traces[i])
			} else {
				p.unscanned = append(p.unscanned, addr)
			}
		}
		if len(p.awaits) > maxAwaits {
			return heap.ErrTooLarge
		}
		if err := p.failure(ctx); err != nil {
			return err
		}
	}
	slices.SortFunc(p.awaits, func(a, b await) int { return cmp.Compare(a.object, b.object) })
	return nil
}

// isSleeper reports whether g, whose wait is w, can be woken only through objects that are all known.
func isSleeper(g *g, w *waiter) bool {
	switch {
	case w.plan == nil:
		return false
	case w.plan.source == fromChannels:
		// A select whose channels are all nil has no sudog.
		return w.sudog == 0 && (len(w.cases) > 0 || (g.sudog == 0 && w.kind == dump.WaitSelect))
	case w.kind == dump.WaitSend, w.kind == dump.WaitReceive, w.kind == dump.WaitSelect:
		return true // It waits on a nil channel, or has no cases.
	default:
		return w.object != 0 && (w.kind == dump.WaitGroup || w.kind == dump.WaitCondition || w.kind.IsForHeld())
	}
}

func (p *leakPass) addSleeper(addr uint64, g *g, w *waiter, t *trace) {
	s := sleeper{addr: addr, turn: turnOf(g)}
	waitOn := func(addr uint64) {
		if object, ok := p.marker.Await(addr); ok {
			p.awaits = append(p.awaits, await{object, uint32(len(p.sleepers))})
		} else {
			s.isReached = true
		}
	}
	for _, c := range w.cases {
		waitOn(c.addr)
	}
	if w.object != 0 {
		waitOn(w.object)
	}

	// The verdict is about the wait that the dump shows, and so not for a task that has gone on to another.
	c := p.suspect(g.id)
	if c != nil && (c.turn == s.turn || c.turn == 0 && isSamePlace(t.stack, p.groups[c.group].Task.Stack)) {
		s.suspect, c.turn, c.stackBytes = c, s.turn, uint32(g.hi-g.lo)
		if len(w.cases) == 0 && w.object == 0 && turnOf(new(p.readG(addr))) == s.turn {
			c.verdict = proven
		}
		if c.verdict == undecided {
			p.asleep++
		}
	}
	p.sleepers = append(p.sleepers, s)
}

func isSamePlace(a, b events.Stack) bool {
	return slices.EqualFunc(a, b, func(a, b events.Frame) bool { return a.Line == b.Line && a.Function == b.Function })
}

// A finalizerCheck tells whether finalizers or cleanups may be queued. The queues are outside the heap.
type finalizerCheck struct {
	*reader
	// isFinalizer says, of the entry of a function, whether it serves those queues.
	isFinalizer map[uint64]bool
}

func (f *finalizerCheck) isBusy(g *g) bool {
	is, ok := f.isFinalizer[g.startPC]
	if !ok {
		entries := []string{"runtime.runfinq", "runtime.runFinalizers", "runtime.runCleanups"}
		is = slices.Contains(entries, f.binary.Function(g.startPC))
		f.isFinalizer[g.startPC] = is
	}
	return is && !strings.HasPrefix(f.state(g), "finalizer wait") && !strings.HasPrefix(f.state(g), "cleanup wait")
}

// reach notes that something which can run has the address of what s waits on.
func (p *leakPass) reach(s *sleeper) {
	s.isReached = true
	if !s.isGated {
		p.wake(s)
	}
}

func (p *leakPass) wake(s *sleeper) {
	if s.isAwake {
		return
	}
	s.isAwake, p.unscanned = true, append(p.unscanned, s.addr)
	if s.suspect != nil && s.suspect.verdict == undecided {
		p.asleep--
	}
}

// propagate marks and wakes until nothing more can be, or every suspect is awake. It takes turns between stacks
// and the heap, since either may be huge while the other has the answer.
func (p *leakPass) propagate(ctx context.Context) {
	for hasMore := true; p.failure(ctx) == nil; {
		for _, object := range p.marker.TakeReached() {
			i := sort.Search(len(p.awaits), func(i int) bool { return p.awaits[i].object >= object })
			for ; i < len(p.awaits) && p.awaits[i].object == object; i++ {
				p.reach(&p.sleepers[p.awaits[i].sleeper])
			}
		}
		p.openGates()
		if p.asleep == 0 || (!hasMore && len(p.unscanned) == 0) {
			return
		}
		rest := max(len(p.unscanned)-goroutineChunk, 0)
		p.stacks.mark(ctx, p.unscanned[rest:])
		p.unscanned = p.unscanned[:rest]
		hasMore = p.marker.Scan(ctx)
	}
}

// eachAsleep visits the sleepers that are suspects without a verdict, and not awake.
func (p *leakPass) eachAsleep(visit func(*sleeper)) {
	for i := range p.sleepers {
		if s := &p.sleepers[i]; !s.isAwake && s.suspect != nil && s.suspect.verdict == undecided {
			visit(s)
		}
	}
}

// catchUp marks from the globals again, and from every goroutine that may have run since the pass began.
func (p *leakPass) catchUp(ctx context.Context) {
	if p.asleep == 0 {
		return
	}
	// The runtime only appends to its list, so the sleepers come in their order.
	next := 0
	var gs []g
	for chunk := range slices.Chunk(p.allGoroutines(), goroutineChunk) {
		gs = p.readGs(chunk, gs)
		for i, addr := range chunk {
			if next < len(p.sleepers) && p.sleepers[next].addr == addr {
				s := &p.sleepers[next]
				next++
				if turnOf(&gs[i]) == s.turn {
					continue
				}
				p.wake(s)
			}
			if gs[i].alive() {
				p.unscanned = append(p.unscanned, addr)
			}
		}
	}
	if next < len(p.sleepers) {
		p.marker.Fail(heap.ErrCorrupt)
	}
	p.markGlobals(ctx)
	p.propagate(ctx)
}

// searchReferrers wakes the suspects that the marking has missed, as far as the test of package heap finds them.
func (p *leakPass) searchReferrers(ctx context.Context) {
	p.marker.SetIsland(ctx, func() {
		var addrs []uint64
		for chunk := range slices.Chunk(p.sleepers, goroutineChunk) {
			addrs = addrs[:0]
			for _, s := range chunk {
				if !s.isAwake {
					addrs = append(addrs, s.addr)
				}
			}
			p.stacks.mark(ctx, addrs)
		}
	})
	spans, err := p.allSpans()
	p.marker.Fail(err)
	p.marker.MarkReferred(ctx, spans)
	p.catchUp(ctx)
	for _, s := range p.sleepers {
		if s.isAwake && s.suspect != nil {
			s.suspect.isReferred = true
		}
	}
}
