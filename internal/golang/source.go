//go:build linux

package golang

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/golang/goframe"
	"github.com/vtdiag/vtdiag/internal/proc"
	"github.com/vtdiag/vtdiag/internal/watch/pace"
	"github.com/vtdiag/vtdiag/internal/watch/poll"
)

// A source is the [poll.Source] of a Go process.
type source struct {
	poller
	timer *proc.Timer // or nil

	// These last from one Review to the next.
	limit     cachedLimit
	foreign   int
	deadlocks []dump.Finding
	// searches is the budget for confirming a deadlock, which takes a look at every goroutine.
	searches pace.Budget
}

// Source returns a source of the process's pins, which lasts until ctx is done.
// Where it can hold up no other source, it takes the cheapest way to
// sleep and to read.
func (p *Process) Source(ctx context.Context, opts poll.Options) poll.Source {
	s := &source{poller: poller{reader: p.newReader()}, searches: pace.Budget{Share: 0.01}}
	if !opts.Shared {
		s.timer, s.batch.Raw = proc.NewTimer(ctx), true
	}
	return s
}

func (*source) Close() {}

func (p *source) Sleep(ctx context.Context, d time.Duration) {
	// In a busy process a Go timer is more punctual, and wakes no thread.
	if p.timer == nil || (p.self && p.running > 0) {
		pace.Sleep(ctx, d)
	} else {
		p.timer.Sleep(d)
	}
}

func (p *source) Busy(hold poll.Hold) time.Duration {
	return p.kernel.Clock(p.kernel.Translate(p.slots[p.byAddr[hold.Carrier]].m.tid)).Busy()
}

func (p *source) Inspect(ctx context.Context, holds []poll.Hold) ([]poll.Inspection, error) {
	carriers := make([]*carrier, len(holds))
	for i, hold := range holds {
		carriers[i] = &carrier{m: m{addr: hold.Carrier}}
	}
	inspections := make([]poll.Inspection, len(holds))
	blockers := p.kernel.Blockers()
	for start := 0; start < len(holds) && ctx.Err() == nil; start += carrierChunk {
		p.observe(carriers[start:min(start+carrierChunk, len(holds))], blockers)
	}
	for i, c := range carriers {
		if !c.settled || !c.g.alive() || holdOf(&c.m, &c.g) != holds[i] {
			continue
		}
		task := p.task(c)
		if _, mounted := p.classify(c); mounted && !goframe.IsAgent(task.Stack, task.CreatedBy) {
			inspections[i] = poll.Mounted(task)
		} else {
			inspections[i].Verdict = poll.Internal
		}
	}
	if p.err != nil {
		return nil, cmp.Or(p.kernel.Check(), p.err)
	}
	return inspections, nil
}

// A cachedLimit spares the dozen files behind a limit while little has changed.
type cachedLimit struct {
	events.Limit
	threads int
	read    time.Time
}

func (p *source) Review(ctx context.Context) *dump.Dump {
	if p.suspectsDeadlock() {
		p.searches.Run(func() {
			if d, err := p.Dump(ctx, false); err == nil { // the next poll reports a failure
				p.deadlocks = slices.DeleteFunc(d.Findings, func(f dump.Finding) bool { return f.Kind != dump.LimiterDeadlock })
			}
		})
	} else {
		p.deadlocks = nil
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
