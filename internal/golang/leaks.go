//go:build linux

package golang

// Leaks: which goroutines can never wake.
//
// A goroutine that waits on a channel or in package sync is a sleeper. Only one that reaches the same object can
// wake it. So it has leaked if the object is reached from no global variable and no goroutine that can still run:
//
//  1. Find the sleepers and their objects (leakpass.go). Hide the runtime's own paths to those.
//  2. Mark the heap from the globals and from the other goroutines (leakroots.go, and package heap).
//  3. When an object is marked its sleepers wake, and their stacks are roots too. A waiter for a lock whose holder is
//     known wakes only after that holder (leaklocks.go). Stop as soon as every suspect is awake.
//  4. If no thread has run meanwhile (stillness.go), those that still sleep have leaked.
//  5. Otherwise a pointer may have dodged the marker. Search every object for the address of what the
//     suspects reach, and do it all three times. Those that sleep through that have probably leaked.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sort"
	"strconv"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/golang/gobinary"
	"github.com/vtdiag/vtdiag/internal/golang/heap"
	"github.com/vtdiag/vtdiag/internal/render/printable"
)

const (
	// busyPasses is how many passes have to agree if the process runs during each.
	busyPasses = 3
	// maxPasses allows for some that come to nothing, as from a torn read.
	maxPasses = busyPasses + 2

	// leakBudget bounds the bytes of a search's tables, of which each goroutine takes at most goroutineCost.
	leakBudget    = 160 << 20
	goroutineCost = 96
	// maxAwaits bounds the objects that are waited on. A select has one for each case.
	maxAwaits = 1 << 22
)

var errKeptRunning = errors.New("the process kept running, and objects that may be garbage point to " +
	"what they wait on; run vtdiag why again after its next collection")

// A suspect is a task of the dump, with what the passes so far have found.
type suspect struct {
	id uint64
	// turn is that of its sleeper, or zero before the first pass.
	turn uint32
	// group is the index of its group among the suspects.
	group      uint32
	stackBytes uint32
	verdict    verdict
	// isReferred says that the search for referrers has woken it in some pass.
	isReferred bool
	isInCycle  bool
	// isUnreached says that the marking of the current pass has left it asleep.
	isUnreached bool
}

// A verdict is a [dump.Certainty] in one byte.
type verdict uint8

const (
	undecided verdict = iota
	probable
	inferred
	proven
)

var certainties = [...]dump.Certainty{probable: dump.Probable, inferred: dump.Inferred, proven: dump.Proven}

// A leakSearch is one call of FindLeaks.
type leakSearch struct {
	*reader
	layout *gobinary.HeapLayout
	marker *heap.Marker
	groups []dump.Group
	// suspects has, in order of id, those that no pass has shown to be reachable.
	suspects []suspect
	passes   int
	// isLarge says that the tables take tens of megabytes.
	isLarge bool

	// These are the buffers of a pass, which the next uses again.
	sleepers []sleeper
	awaits   []await
}

// FindLeaks sets the LeakSearch of d, the dump of the latest look, and the Leak of each of the suspects
// that has one. A search that cannot be finished, as within limit, costs a note and is no error.
func (p *Process) FindLeaks(ctx context.Context, d *dump.Dump, suspects []dump.Group, limit time.Duration) error {
	d.LeakSearch = new(dump.LeakSearch)
	for _, group := range suspects {
		d.LeakSearch.Suspects += len(group.IDs)
	}
	if len(suspects) == 0 {
		return nil
	}
	defer p.traces.hold()()
	s := &leakSearch{reader: p.newReader(), groups: suspects}
	failures := p.kernel.TrackFailures()
	limited, cancel := context.WithTimeoutCause(ctx, limit,
		fmt.Errorf("the search of the heap reached its limit of %s", printable.Duration(limit)))
	defer cancel()
	obstacle := s.run(limited, d.LeakSearch.Suspects)
	if err := cmp.Or(context.Cause(ctx), p.kernel.Check(), s.err, failures.Err()); err != nil {
		d.LeakSearch.Undecided = d.LeakSearch.Suspects
		return err
	}

	d.LeakSearch.Passes = s.passes
	if obstacle != nil {
		d.LeakSearch.Undecided = d.LeakSearch.Suspects
		if s.suspects != nil {
			d.LeakSearch.Undecided = s.countUndecided()
		}
		d.Notes = append(d.Notes, fmt.Sprintf("It is unknown whether %s can ever wake: %v.",
			printable.Count(d.LeakSearch.Undecided, "task"), obstacle))
	}
	s.marker, s.sleepers, s.awaits = nil, nil, nil
	s.collectGarbage()
	s.record(d)
	return nil
}

// collectGarbage keeps a large search within its memory. Left alone, vtdiag's own collector would let as much
// garbage pile up as the tables take. A process that looks at itself keeps the say over its collections.
func (s *leakSearch) collectGarbage() {
	if s.isLarge && !s.self {
		runtime.GC()
	}
}

// run gives the n suspects their verdicts, or drops them. It returns what has kept it from doing so for all.
func (s *leakSearch) run(ctx context.Context, n int) (obstacle error) {
	layout, err := s.binary.FindHeap()
	if err != nil {
		return fmt.Errorf("the runtime has %w", err)
	}
	s.layout, s.marker = layout, heap.NewMarker(s.kernel, layout)
	if s.isCrowdReachable(ctx, n) {
		return nil
	}
	if n*goroutineCost > leakBudget {
		return explainBudget(heap.ErrTooLarge)
	}
	s.listSuspects(n)

	for agreed := 0; s.countUndecided() > 0; {
		if s.passes == maxPasses {
			return cmp.Or(obstacle, errKeptRunning)
		}
		s.passes++
		s.collectGarbage()
		hasSearched, err := s.newPass().run(ctx)
		switch {
		case errors.Is(err, heap.ErrCorrupt):
			obstacle = err
		case err != nil:
			return explainBudget(err)
		case hasSearched:
			agreed++
		}
		if agreed == busyPasses {
			return s.settleForProbable()
		}
	}
	return nil
}

func explainBudget(err error) error {
	if errors.Is(err, heap.ErrTooLarge) {
		return fmt.Errorf("%w to be marked within %d MiB", err, leakBudget>>20)
	}
	return err
}

func (s *leakSearch) listSuspects(n int) {
	s.suspects = make([]suspect, 0, n)
	for i, group := range s.groups {
		for _, id := range group.IDs {
			s.suspects = append(s.suspects, suspect{id: id, group: uint32(i)})
		}
	}
	slices.SortFunc(s.suspects, func(a, b suspect) int { return cmp.Compare(a.id, b.id) })
}

// suspect returns the one with an id, or nil.
func (s *leakSearch) suspect(id uint64) *suspect {
	if i := s.indexOf(id); i < len(s.suspects) && s.suspects[i].id == id {
		return &s.suspects[i]
	}
	return nil
}

// indexOf returns where the suspect with an id is, or would be.
func (s *leakSearch) indexOf(id uint64) int {
	return sort.Search(len(s.suspects), func(i int) bool { return s.suspects[i].id >= id })
}

func (s *leakSearch) countUndecided() (n int) {
	for i := range s.suspects {
		if s.suspects[i].verdict == undecided {
			n++
		}
	}
	return n
}

// settleForProbable judges the suspects after enough passes in a process that runs.
func (s *leakSearch) settleForProbable() (obstacle error) {
	for i := range s.suspects {
		switch c := &s.suspects[i]; {
		case c.verdict != undecided:
		case c.isReferred:
			obstacle = errKeptRunning
		default:
			c.verdict = probable
		}
	}
	return obstacle
}

// isCrowdReachable is a shortcut for n suspects that are many, and whose objects the dump has. If the globals
// alone lead to all of those, no goroutine has to be read again. That answer needs no process to stand still.
func (s *leakSearch) isCrowdReachable(ctx context.Context, n int) bool {
	// For fewer, reading the goroutines is quicker than a search of the heap that may fail.
	const crowd = 10_000
	lacksObjects := func(g dump.Group) bool {
		return commonObject(&g) == 0 && (g.Objects == nil || slices.Contains(g.Objects, 0))
	}
	if n < crowd || slices.ContainsFunc(s.groups, lacksObjects) {
		return false
	}
	if s.beginMarking(ctx, s.allGoroutines()) != nil {
		return false
	}
	for _, group := range s.groups {
		s.marker.Await(commonObject(&group))
		for _, object := range group.Objects {
			s.marker.Await(object)
		}
	}
	s.markGlobals(ctx)
	for s.marker.Awaiting() > 0 && s.marker.Scan(ctx) {
		s.marker.TakeReached()
	}
	if s.marker.Awaiting() > 0 || s.marker.Err() != nil {
		return false
	}
	s.passes++
	return true
}

// commonObject returns the address on which all tasks of g wait, or zero.
func commonObject(g *dump.Group) uint64 {
	addr, err := strconv.ParseUint(g.Task.Wait.Object, 0, 64)
	if err != nil {
		return 0
	}
	return addr
}

// record gives each task that has leaked its Leak. It splits the groups whose tasks then differ.
func (s *leakSearch) record(d *dump.Dump) {
	if s.countUndecided() == len(s.suspects) {
		return
	}
	for i := range d.Tasks {
		setLeak(&d.Tasks[i], s.leakOf(d.Tasks[i].ID))
	}
	var groups []dump.Group
	for _, rest := range d.Unmounted {
		for len(rest.IDs) > 0 {
			leak := s.leakOf(rest.IDs[0])
			var alike dump.Group
			alike, rest = rest.Split(func(id uint64) bool { return s.leakOf(id) == leak })
			setLeak(&alike.Task, leak)
			groups = append(groups, alike)
		}
	}
	d.Unmounted = groups
}

func (s *leakSearch) leakOf(id uint64) dump.Leak {
	c := s.suspect(id)
	if c == nil || c.verdict == undecided {
		return dump.Leak{}
	}
	return dump.Leak{Certainty: certainties[c.verdict], StackBytes: int(c.stackBytes), InCycle: c.isInCycle}
}

// setLeak edits a copy of the task's wait, since others may share that.
func setLeak(task *dump.Task, leak dump.Leak) {
	if task.Wait != nil && task.Wait.Leak != leak {
		task.Wait = new(*task.Wait)
		task.Wait.Leak = leak
	}
}
