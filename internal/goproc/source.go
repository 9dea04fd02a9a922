//go:build linux

package goproc

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/kernel"
	"github.com/vtdiag/vtdiag/internal/pin"
)

// A source is the [pin.Source] of a Go process.
type source struct {
	poller
	timer *kernel.Timer // or nil

	// These last from one Review to the next.
	limit      cachedLimit
	foreign    int
	deadlocks  []dump.Finding
	nextSearch time.Time
}

// Source returns a source of the process's pins, which lasts until ctx is done.
// Outside a pool, where it can hold up no other, it takes the cheapest way to
// sleep and to read.
func (p *Process) Source(ctx context.Context, opts pin.Options) pin.Source {
	s := &source{poller: poller{reader: p.newReader()}}
	if opts.Pool != nil {
		return s
	}
	if timer, err := kernel.NewTimer(); err == nil {
		s.timer, s.batch.Raw = timer, true
		context.AfterFunc(ctx, timer.Close)
	}
	return s
}

func (*source) Close() {}

func (p *source) Sleep(ctx context.Context, d time.Duration) {
	// In a busy process a Go timer is more punctual, and wakes no thread.
	if p.timer == nil || (p.self && p.running > 0) {
		pin.Sleep(ctx, d)
	} else {
		p.timer.Sleep(d)
	}
}

func (p *source) Busy(hold pin.Hold) time.Duration {
	return p.kernel.Clock(p.kernel.Translate(p.slots[p.byAddr[hold.Carrier]].m.tid)).Busy()
}

func (p *source) Inspect(ctx context.Context, holds []pin.Hold) ([]dump.Task, error) {
	carriers := make([]*carrier, len(holds))
	for i, hold := range holds {
		carriers[i] = &carrier{m: m{addr: hold.Carrier}}
	}
	tasks := make([]dump.Task, len(holds))
	blockers := p.kernel.Blockers()
	for start := 0; start < len(holds) && ctx.Err() == nil; start += carrierChunk {
		p.observe(carriers[start:min(start+carrierChunk, len(holds))], blockers)
	}
	for i, c := range carriers {
		if c.settled && c.g.alive() && holdOf(&c.m, &c.g) == holds[i] {
			tasks[i] = p.task(c)
			_, tasks[i].Mounted = p.classify(c)
		}
	}
	if p.err != nil {
		return nil, cmp.Or(p.kernel.Check(), p.err)
	}
	return tasks, nil
}

// A cachedLimit spares the dozen files behind a limit while little has changed.
type cachedLimit struct {
	events.Limit
	threads int
	read    time.Time
}

func (p *source) Review(ctx context.Context) *dump.Dump {
	// Confirming a deadlock takes a look at every goroutine, so it has a budget.
	const restFactor = 100
	if !p.suspectsDeadlock() {
		p.deadlocks = nil
	} else if start := time.Now(); start.After(p.nextSearch) {
		if d, err := p.Dump(ctx, false); err == nil { // the next poll reports a failure
			p.deadlocks = slices.DeleteFunc(d.Findings, func(f dump.Finding) bool { return f.Kind != dump.LimiterDeadlock })
		}
		p.nextSearch = time.Now().Add(restFactor * time.Since(start))
	}
	return &dump.Dump{Summary: p.summary(), Findings: p.deadlocks}
}

func (p *source) summary() dump.Summary {
	const limitLifetime = 30 * time.Second
	counts := map[events.CarrierState]int{events.Running: 0, events.Idle: 0, events.Runtime: 0, events.Foreign: 0}
	started, known := 0, 0
	for i := range p.slots {
		s := &p.slots[i]
		if !s.m.extra {
			started++
		}
		switch {
		case s.g.alive():
			counts[events.Running]++
		case s.m.extra:
			continue
		case s.system:
			counts[events.Runtime]++
		default:
			counts[events.Idle]++
		}
		known++
	}
	threads, _ := p.kernel.Threads() // the next poll reports a process that has gone
	if p.readSchedule().head != p.sched.head {
		threads = known + p.foreign // Go has started threads since the poll
	}
	threads = max(threads, known)
	p.foreign = threads - known
	counts[events.Foreign] = p.foreign
	if threads != p.limit.threads || time.Since(p.limit.read) > limitLifetime {
		p.limit = cachedLimit{p.nearestLimit(started, threads), threads, time.Now()}
	}
	census := p.takeCensus()
	return dump.Summary{Threads: threads, Carriers: counts, Limit: p.limit.Limit, Tasks: census.tasks, Parallelism: census.processors}
}
