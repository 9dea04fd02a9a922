//go:build linux

package jvm

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/jvm/hotspot"
	"github.com/vtdiag/vtdiag/internal/jvm/java"
	"github.com/vtdiag/vtdiag/internal/render/printable"
	"github.com/vtdiag/vtdiag/internal/snapshot"
	"github.com/vtdiag/vtdiag/internal/watch/poll"
)

// samplingTime bounds the time that one dump spends on the stacks of running tasks.
const samplingTime = 250 * time.Millisecond

// Dump returns the mounted virtual threads. If all is set it adds the others and the platform
// threads, and what each task waits for.
func (p *Process) Dump(ctx context.Context, all bool) (*dump.Dump, error) {
	if all {
		return p.dump(ctx, p.newListing(nil))
	}
	return p.dump(ctx, nil)
}

// Look is a dump of all tasks, with a mark for each that waits or is pinned.
// It reads less of the tasks that have not changed since the last look.
func (p *Process) Look(ctx context.Context) (*snapshot.Look, error) {
	m := newMarker(p.trail.Load())
	l := p.newListing(m)
	if p.vm.KeepsReferencesCurrent() {
		// A look that overlaps another starts from nothing, and so does the one after a failure.
		l.known = p.recollection.Swap(nil).forNextLook()
	}
	d, err := p.dump(ctx, l)
	if err != nil {
		return nil, err
	}
	if d.Pause == nil {
		p.recollection.Store(l.known)
	}
	p.trail.Store(m.next)
	d.Summary.Memory.Used, d.Summary.Memory.Limit = p.kernel.Memory()
	return &snapshot.Look{Dump: d, Marks: m.marks}, nil
}

func (p *Process) newListing(m *marker) *listing {
	return &listing{connections: p.kernel.Connections(), marker: m, mounted: map[uint64]listedWait{}}
}

// dump reads the mounted tasks, and all others too unless l is nil.
func (p *Process) dump(ctx context.Context, l *listing) (*dump.Dump, error) {
	d := &dump.Dump{Time: time.Now().UTC(), Process: p.info}
	r, failures := p.newReader(false), p.kernel.TrackFailures()
	r.listing = l
	err := r.addMounted(ctx, d)
	switch {
	case err != nil:
	case l != nil:
		err = r.addOthers(ctx, d)
	case r.hasScopes:
		d.Notes = append(d.Notes,
			"The count of tasks leaves out those that a StructuredTaskScope has forked; -all has them.")
	}
	if errors.Is(err, errPaused) {
		// Which threads carry is unknown, and the pause counts them by their names.
		summary := dump.Summary{Limit: p.summary(map[events.CarrierState]int{}).Limit}
		d, err = &dump.Dump{Time: d.Time, Process: p.info, Summary: summary, Pause: p.pause(longPause)}, nil
	}
	if err := p.explain(cmp.Or(err, failures.Err())); err != nil {
		return nil, err
	}
	snapshot.Finish(d)
	return d, nil
}

// summary counts the threads, given the states of those that are carriers.
func (p *Process) summary(carriers map[events.CarrierState]int) dump.Summary {
	threads, _ := p.kernel.Threads() // The caller learns in another way of a process that has gone.
	platform := threads
	for _, n := range carriers {
		platform -= n
	}
	carriers[events.Platform] = max(platform, 0)
	return dump.Summary{Threads: threads, Carriers: carriers, Limit: p.kernel.NearestLimit(threads)}
}

// An overview is what a JVM has at one moment, short of its tasks.
type overview struct {
	// carriers are the workers of the JDK's scheduler, and the other threads that had a task.
	carriers []carrier
	workers  int
	pool     poolState
	tasks    int
	started  uint64
}

func (r *reader) readOverview() (o overview) {
	if !r.hasVirtualThreads() {
		return overview{}
	}
	threads, selves := r.readThreads(r.Threads(nil))
	for i, t := range threads {
		isWorker := hasClass(selves[i], workerClass)
		if isWorker {
			o.workers++
		}
		if isWorker || !r.taskOn(t).IsNull() {
			o.carriers = append(o.carriers, r.carrierOf(t, selves[i]))
		}
	}
	o.pool, o.tasks = r.readPool(), r.countTasks(selves)
	r.hasScopes = r.BootClass(scopeContainerClass) != nil
	o.started = r.countStarted()
	return o
}

// readThreads reads platform threads, and their java.lang.Threads, in few system calls.
func (r *reader) readThreads(addrs []hotspot.ThreadAddr) (threads []hotspot.Thread, selves []hotspot.Object) {
	r.PrefetchThreads(addrs)
	threads, selves = make([]hotspot.Thread, len(addrs)), make([]hotspot.Object, len(addrs))
	handles, refs := make([]hotspot.Handle, len(addrs)), make([]hotspot.Ref, len(addrs))
	for i, addr := range addrs {
		threads[i] = r.Thread(addr)
		handles[i] = threads[i].Self
	}
	r.PrefetchHandles(handles)
	for i, handle := range handles {
		refs[i] = r.Resolve(handle)
	}
	r.Prefetch(refs, r.jdk.thread.Size)
	for i, t := range threads {
		selves[i] = r.selfOf(t)
	}
	return threads, selves
}

// addMounted gives d its mounted tasks and its summary. If most carriers are pinned, it also times the pins.
func (r *reader) addMounted(ctx context.Context, d *dump.Dump) error {
	var o overview
	if err := r.steadily(ctx, func() { o = r.readOverview() }); err != nil {
		return err
	}
	states := map[events.CarrierState]int{}
	listed := map[uint64]bool{}
	blockers, deadline := r.kernel.Blockers(), time.Now().Add(samplingTime)
	for _, c := range o.carriers {
		found, err := r.settle(ctx, c, blockers, deadline)
		switch {
		case err != nil:
			return err
		case found.Verdict == poll.Idle, listed[found.Task.ID]:
			// A task that is listed already has changed carriers between their reads.
			states[events.Idle]++
			continue
		case found.Verdict == poll.Pinned:
			states[events.CarrierState(found.Task.Pin.Reason)]++
		default:
			states[events.Running]++
		}
		listed[found.Task.ID] = true
		d.Tasks = append(d.Tasks, found.Task)
		if l := r.listing; l != nil {
			l.mounted[found.Task.ID] = l.admit(&found.wait, found.witness(c), found.Task.Pin != nil)
		}
	}
	slices.SortFunc(d.Tasks, func(a, b dump.Task) int { return cmp.Compare(a.ID, b.ID) })
	d.Summary = r.summary(states)
	d.Summary.Tasks, d.Summary.Started = o.tasks, r.startedSoFar(o.started, o.tasks)
	o.pool.addTo(&d.Summary, o.workers)

	pinned := 0
	for _, task := range d.Tasks {
		if task.Pin != nil && !task.Carrier.Custom {
			pinned++
		}
	}
	// With brief pins one carrier or another is often between two, so not all need be pinned.
	if pinned*2 <= d.Summary.MaxCarriers {
		return nil
	}
	return r.timePins(ctx, d)
}

// addOthers adds to d all tasks that it does not list as mounted, and the tree of scopes.
func (r *reader) addOthers(ctx context.Context, d *dump.Dump) error {
	r.listing.marker.expect(d.Summary.Tasks + d.Summary.Threads)
	maxID, err := r.listPlatformThreads(ctx)
	if err != nil {
		return err
	}
	c := newCensus(r.listing)
	c.known = r.listing.known
	for _, task := range d.Tasks {
		c.skipped[task.ID], maxID = true, max(maxID, task.ID)
	}
	if err := c.take(ctx, r); err != nil {
		return err
	}
	if err := r.listing.finish(ctx, r, d); err != nil {
		return err
	}
	java.AddScopes(d, c.scopes, max(maxID, c.maxID)+1)
	if c.untracked > 0 {
		d.Notes = append(d.Notes, "With -Djdk.trackAllThreads=false the JVM keeps no list of the tasks that were "+
			"started outside an executor or scope. Of these "+printable.Number(c.untracked)+
			", only the mounted ones are listed.")
	} else {
		d.Summary.Tasks = len(d.Tasks) + c.collected
	}
	d.Summary.Started = r.startedSoFar(d.Summary.Started, d.Summary.Tasks)
	if c.unreadableBins > 0 || len(c.queue) > 0 {
		d.Notes = append(d.Notes, "Some of the JVM's sets of threads could not be read, so tasks may be missing.")
	}
	return nil
}
