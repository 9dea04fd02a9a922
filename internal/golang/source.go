//go:build linux

package golang

import (
	"cmp"
	"context"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/golang/goframe"
	"github.com/vtdiag/vtdiag/internal/proc"
	"github.com/vtdiag/vtdiag/internal/snapshot"
	"github.com/vtdiag/vtdiag/internal/watch/pace"
	"github.com/vtdiag/vtdiag/internal/watch/poll"
)

// A source is the [poll.Source] of a Go process.
type source struct {
	poller
	timer *proc.Timer // or nil

	// These last from one Review to the next.
	limit   cachedLimit
	foreign int
	memory  snapshot.MemoryGauge
	// listings is the budget for listing every goroutine, which is done while a limiter has stalled.
	listings pace.Budget
	// computing has the tasks that computed in C at the last of the searches for them.
	computing         []dump.Task
	computingSearches pace.Budget
}

// Source returns a source of the process's pins, which lasts until ctx is done.
// Where it can hold up no other source, it takes the cheapest way to
// sleep and to read.
func (p *Process) Source(ctx context.Context, opts poll.Options) poll.Source {
	s := &source{
		reader: p.newReader(), failures: p.kernel.TrackFailures(), sink: opts.Sink,
		listings: pace.Budget{Share: 0.01},
		// Tasks that compute make a search slow, by taking the CPU from it.
		computingSearches: pace.Budget{Share: 0.002, MaxPeriod: 10 * time.Second},
	}
	if !opts.Shared {
		s.timer, s.batch.Raw = proc.NewTimer(ctx), true
	}
	return s
}

func (*source) Close() {}

func (s *source) Sleep(ctx context.Context, d time.Duration) {
	// In a busy process a Go timer is more punctual, and wakes no thread.
	if s.timer == nil || (s.self && s.running > 0) {
		pace.Sleep(ctx, d)
	} else {
		s.timer.Sleep(d)
	}
}

func (s *source) Busy(hold poll.Hold) time.Duration {
	return s.kernel.Clock(s.kernel.Translate(s.slots[s.byAddr[hold.Carrier]].m.tid)).Busy()
}

func (s *source) Inspect(ctx context.Context, holds []poll.Hold) ([]poll.Inspection, error) {
	carriers := make([]*carrier, len(holds))
	for i, hold := range holds {
		carriers[i] = &carrier{m: m{addr: hold.Carrier}}
	}
	inspections := make([]poll.Inspection, len(holds))
	blockers := s.kernel.Blockers()
	for start := 0; start < len(holds) && ctx.Err() == nil; start += carrierChunk {
		s.observe(carriers[start:min(start+carrierChunk, len(holds))], blockers)
	}
	for i, c := range carriers {
		if !c.settled || !c.g.alive() || holdOf(&c.m, &c.g) != holds[i] {
			continue
		}
		task := s.task(c)
		if _, mounted := s.classify(c); mounted && !goframe.IsAgent(task.Stack, task.CreatedBy) {
			inspections[i] = poll.Mounted(task)
		} else {
			inspections[i].Verdict = poll.Internal
		}
	}
	if err := cmp.Or(s.err, s.readFailure()); err != nil {
		return nil, cmp.Or(s.kernel.Check(), err)
	}
	return inspections, nil
}

// A cachedLimit spares the dozen files behind a limit while little has changed.
type cachedLimit struct {
	events.Limit
	threads int
	read    time.Time
}

// Review lists the tasks that compute in C. It lists every task while a limiter has stalled,
// as often as the budget allows.
func (s *source) Review(ctx context.Context) *dump.Dump {
	d := &dump.Dump{LimiterStalled: s.suspectsDeadlock(), Tasks: s.computingInC()}
	if d.LimiterStalled {
		s.listings.Run(func() {
			// The next poll reports a failure.
			if whole, err := s.Dump(ctx, false); err == nil {
				d.LimiterStalled, d.Tasks, d.Unmounted = whole.LimiterStalled, whole.Tasks, whole.Unmounted
			}
		})
	}
	d.Summary = s.summary()
	s.addCores(d)
	return d
}

// summary counts the threads as of the last poll.
func (s *source) summary() dump.Summary {
	const limitLifetime = 30 * time.Second
	counts := map[events.CarrierState]int{events.Running: 0, events.Idle: 0, events.Runtime: 0, events.Foreign: 0}
	started, known := 0, 0
	for i := range s.slots {
		slot := &s.slots[i]
		if !slot.m.extra {
			started++
		}
		switch {
		case slot.g.alive():
			counts[events.Running]++
		case slot.m.extra:
			continue
		case slot.system:
			counts[events.Runtime]++
		default:
			counts[events.Idle]++
		}
		known++
	}
	threads, _ := s.kernel.Threads() // The next poll reports a process that has gone.
	if s.readSchedule().head != s.sched.head {
		threads = known + s.foreign // Go has started threads since the poll.
	}
	threads = max(threads, known)
	s.foreign = threads - known
	counts[events.Foreign] = s.foreign
	if threads != s.limit.threads || time.Since(s.limit.read) > limitLifetime {
		s.limit = cachedLimit{s.nearestLimit(started, threads), threads, time.Now()}
	}
	census := s.takeCensus()
	return dump.Summary{
		Threads: threads, Carriers: counts, Limit: s.limit.Limit, Memory: s.memory.Read(s.kernel.Memory),
		Tasks: census.tasks, Started: s.started.Raise(census.started), Parallelism: census.processors,
	}
}
