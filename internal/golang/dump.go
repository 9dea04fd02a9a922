//go:build linux

package golang

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/snapshot"
)

// Dump returns the mounted tasks. It lists the others too if all is set, or if a limiter has
// stalled, since only they can show why. A dump of the own process leaves out the calling task.
func (p *Process) Dump(ctx context.Context, all bool) (*dump.Dump, error) {
	look, err := p.look(ctx, all, nil)
	if err != nil {
		return nil, err
	}
	return look.Dump, nil
}

// Look lists every task with its wait, and marks the waits so that a later look can tell which have lasted.
// It reads little of the tasks that have not run since the last look.
func (p *Process) Look(ctx context.Context) (*snapshot.Look, error) {
	// A look that overlaps another starts from nothing, and so does the one after a failure.
	known := cmp.Or(p.recollection.Swap(nil), new(recollection))
	look, err := p.look(ctx, true, known)
	if err != nil {
		return nil, err
	}
	p.recollection.Store(known)
	look.Summary.Memory.Used, look.Summary.Memory.Limit = p.kernel.Memory()
	return look, nil
}

// look is Dump if known is nil, and otherwise Look.
func (p *Process) look(ctx context.Context, all bool, known *recollection) (*snapshot.Look, error) {
	caller := 0
	if p.self {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		caller = unix.Gettid()
	}
	defer p.traces.hold()()
	r, failures := p.newReader(), p.kernel.TrackFailures()
	d := &dump.Dump{Time: time.Now().UTC(), Process: p.info}
	look := &snapshot.Look{Dump: d}
	err := r.dumpMounted(ctx, look, caller)
	stalled := r.suspectsDeadlock()
	if err == nil && (all || stalled) {
		err = r.dumpUnmounted(ctx, look, known)
	}
	// Only if the limiter has stood still meanwhile are the tasks' marks all of one moment.
	d.LimiterStalled = stalled && r.suspectsDeadlock()
	if err := cmp.Or(p.kernel.Check(), err, r.err, failures.Err()); err != nil {
		return nil, err
	}
	snapshot.Finish(d)
	return look, nil
}

// dumpMounted adds the mounted tasks, the summary, and the marks of the tasks that are pinned in a call.
func (r *reader) dumpMounted(ctx context.Context, look *snapshot.Look, caller int) error {
	d := look.Dump
	threadsBefore, errBefore := r.kernel.Threads()
	ms, whole := r.listThreads(nil)
	threadsAfter, errAfter := r.kernel.Threads()
	if err := cmp.Or(errBefore, errAfter); err != nil {
		return err
	}
	census := r.takeCensus()

	counts := map[events.CarrierState]int{}
	var carriers []*carrier
	started := 0 // Go's limit counts only the threads that Go has started.
	for _, m := range ms {
		if !m.extra {
			started++
		}
		if r.self && m.tid == caller {
			counts[events.Runtime]++
		} else {
			carriers = append(carriers, &carrier{m: m})
		}
	}
	if err := r.settle(ctx, carriers); err != nil {
		return err
	}

	listed := map[uint64]bool{}
	for _, c := range carriers {
		state, mounted := r.classify(c)
		switch {
		case mounted && listed[c.g.id]:
			state = events.Idle // The task changed carriers between their reads.
		case mounted:
			listed[c.g.id] = true
			d.Tasks = append(d.Tasks, r.task(c))
			if c.pin != nil && !c.g.waiting() {
				look.Marks = append(look.Marks, markOfCall(c))
			}
		}
		counts[state]++
	}
	slices.SortFunc(d.Tasks, func(a, b dump.Task) int { return cmp.Compare(a.ID, b.ID) })

	// An extra m may be spare, and a thread of C's may have none, so only the
	// kernel can count those. Its lower count keeps out threads that came or went.
	known := len(ms) - counts[events.Foreign]
	threads := max(min(threadsBefore, threadsAfter), known)
	delete(counts, events.Foreign)
	if !whole {
		d.Notes = append(d.Notes, "The runtime's list of threads is corrupt, so tasks and threads may be missing.")
	} else if threads > known {
		counts[events.Foreign] = threads - known
	}
	d.Summary = dump.Summary{
		Threads: threads, Carriers: counts, Limit: r.nearestLimit(started, threads),
		Tasks: census.tasks, Started: r.started.Raise(census.started), Parallelism: census.processors,
	}
	r.addCores(d)
	return nil
}

// nearestLimit returns the limit that leaves the least room, given how many
// threads Go has started and how many there are.
func (r *reader) nearestLimit(started, threads int) events.Limit {
	own := events.Limit{Max: r.int32(r.binary.Globals.MaxThreads), Used: started, Source: events.GoLimit}
	return r.kernel.NearestLimit(threads, own)
}
