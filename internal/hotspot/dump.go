//go:build linux

package hotspot

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/threaddump"
)

// Dump returns the mounted virtual threads, and the others too if all is set.
func (p *Process) Dump(ctx context.Context, all bool) (*dump.Dump, error) {
	d := &dump.Dump{Time: time.Now().UTC()}
	quick, cancel := withPatience(ctx)
	defer cancel()
	carriers, err := p.listCarriers(quick)
	if err != nil {
		return nil, err
	}
	var pool poolState
	if len(carriers) > 0 {
		pool = p.askScheduler(quick)
	}

	var full *threaddump.All
	if all || slices.ContainsFunc(carriers, (*carrier).lacksStack) {
		if full, err = p.addStacks(ctx, carriers, !all); err != nil {
			return nil, err
		}
	}
	threads, err := p.kernel.Threads()
	if err := cmp.Or(p.kernel.Check(), err); err != nil {
		return nil, err
	}

	d.Process = p.Info()
	d.Summary = dump.Summary{
		Threads: threads, Carriers: map[events.CarrierState]int{events.Platform: max(threads-len(carriers), 0)},
		Parallelism: pool.parallelism, Queued: pool.queued, Limit: p.kernel.NearestLimit(threads),
	}
	blockers := p.kernel.Blockers()
	for _, c := range carriers {
		state := events.Idle
		if c.Task != 0 {
			task := p.task(c, blockers)
			if d.Tasks, state = append(d.Tasks, task), events.Running; task.Pin != nil {
				state = events.CarrierState(task.Pin.Reason)
			}
		}
		d.Summary.Carriers[state]++
	}
	slices.SortFunc(d.Tasks, func(a, b dump.Task) int { return cmp.Compare(a.ID, b.ID) })
	if full != nil {
		full.Complete(d)
	}
	if d.Diagnose(); p.isStarved(ctx, d.Tasks, len(carriers), pool) {
		d.FindStarvation()
	}
	return d, nil
}

// listCarriers returns the carriers, for the price of a safepoint.
func (p *Process) listCarriers(ctx context.Context) ([]*carrier, error) {
	var threads threaddump.Print
	if err := p.eachLine(ctx, "Thread.print", threads.Line); err != nil {
		return nil, err
	}
	threads.Flush()
	if err := p.setVersion(threads.Version); err != nil {
		return nil, err
	}
	p.mu.Lock()
	p.scheduler = cmp.Or(threads.Scheduler(), p.scheduler)
	p.mu.Unlock()

	var carriers []*carrier
	for _, c := range threads.Carriers {
		if c.Task != 0 || p.isScheduler(c.Name) {
			carriers = append(carriers, p.newCarrier(c))
		}
	}
	return carriers, nil
}

// isScheduler reports whether a thread is the scheduler's. An idle one looks like
// that of any pool, so until a task has been seen the first pool is taken for it.
func (p *Process) isScheduler(thread string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return threaddump.Pool(thread) == cmp.Or(p.scheduler, threaddump.PoolPrefix+"1")
}

// addStacks takes a full dump, and gives its stacks to the carriers that lack one.
func (p *Process) addStacks(ctx context.Context, carriers []*carrier, mountedOnly bool) (*threaddump.All, error) {
	mounted := map[uint64]bool{}
	for _, c := range carriers {
		mounted[c.Task] = true
	}
	full := &threaddump.All{IsMounted: func(t *threaddump.Thread) bool { return mounted[t.ID] }, MountedOnly: mountedOnly}
	if err := p.readAll(ctx, full); err != nil {
		return nil, err
	}
	for _, c := range carriers {
		if c.lacksStack() {
			c.Trace, c.name, c.late = full.Mounted[c.Task].Trace, full.Mounted[c.Task].Name, true
			c.still = c.still && p.heldStill(c)
		}
	}
	return full, nil
}
