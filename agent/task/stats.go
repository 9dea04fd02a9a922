package task

import (
	"context"
	"runtime/pprof"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/events/bucket"
)

var (
	tallies       = registry[tally]{create: newTally}
	limiterGauges = registry[gauges]{create: func(name string) *gauges { return &gauges{name: name} }}
)

// Stats returns the counters of all tasks and limiters, in order of name. A task
// is counted before its group sees it end.
func Stats() events.Stats {
	stats := events.Stats{Dropped: stream.Dropped()}
	for _, t := range tallies.all() {
		stats.Tasks = append(stats.Tasks, t.stats())
	}
	for _, g := range limiterGauges.all() {
		l := events.LimiterStats{
			Name: g.name, Limit: int(g.limit.Load()), InUse: int(g.inUse.Load()), Waiting: int(g.waiting.Load()),
		}
		g.wait.addTo(&l.Wait)
		stats.Limiters = append(stats.Limiters, l)
	}
	return stats
}

var (
	failures = [...]events.Outcome{events.Error, events.Cancelled, events.Panic}
	refusals = [...]events.Reason{
		events.SubmitLimit, events.SubmitQueueFull, events.SubmitTimeout, events.SubmitCancelled, events.SubmitClosed,
	}
)

// A tally counts the tasks with one name.
type tally struct {
	name string
	// labels holds the profiler label for this name, and nothing else.
	labels  context.Context
	shards  [shardCount]atomic.Pointer[shard]
	_       cacheLine
	refused [len(refusals)]atomic.Uint64
}

// A shard holds the counts of some processors, so that they seldom share one.
type shard struct {
	started, ok atomic.Uint64
	duration    histogram
	failed      [len(failures)]atomic.Uint64
}

const shardCount = 8

// shardNumbers gives each processor a number, since a pool keeps an item for each.
var shardNumbers = sync.Pool{New: func() any { return new(lastShard.Add(1) % shardCount) }}

var lastShard atomic.Uint32

func newTally(name string) *tally {
	return &tally{name: name, labels: pprof.WithLabels(context.Background(), pprof.Labels(labelKey, name))}
}

func (t *tally) shard() *shard {
	number := shardNumbers.Get().(*uint32)
	slot := &t.shards[*number]
	shardNumbers.Put(number)
	if slot.Load() == nil {
		slot.CompareAndSwap(nil, new(shard))
	}
	return slot.Load()
}

func (s *shard) end(outcome events.Outcome, d time.Duration) {
	s.duration.add(d)
	if outcome == events.OK {
		s.ok.Add(1)
	} else {
		s.failed[slices.Index(failures[:], outcome)].Add(1)
	}
}

func (t *tally) refuse(reason events.Reason) { t.refused[slices.Index(refusals[:], reason)].Add(1) }

func (t *tally) stats() events.TaskStats {
	stats := events.TaskStats{Name: t.name, Ended: map[events.Outcome]uint64{}, SubmitFailed: map[events.Reason]uint64{}}
	for _, outcome := range append(failures[:], events.OK) {
		stats.Ended[outcome] = 0
	}
	for i, reason := range refusals {
		stats.SubmitFailed[reason] = t.refused[i].Load()
	}
	for s := range t.allShards {
		s.duration.addTo(&stats.Duration)
		stats.Ended[events.OK] += s.ok.Load()
		for i, outcome := range failures {
			stats.Ended[outcome] += s.failed[i].Load()
		}
	}
	// The starts are read last, so that their count is never below that of the ends.
	for s := range t.allShards {
		stats.Started += s.started.Load()
	}
	return stats
}

func (t *tally) allShards(yield func(*shard) bool) {
	for i := range t.shards {
		if s := t.shards[i].Load(); s != nil && !yield(s) {
			return
		}
	}
}

// gauges describe the limiters with one name.
type gauges struct {
	name                  string
	limit, inUse, waiting atomic.Int64
	wait                  histogram
}

// A histogram is an [events.Histogram] that many goroutines can add to.
type histogram struct {
	// The sum is kept in two parts, since nanoseconds alone would overflow
	// after 584 years, which 100,000 tasks at once live through in two days.
	nanoseconds, milliseconds atomic.Uint64
	counts                    [events.Buckets]atomic.Uint64
}

func (h *histogram) add(d time.Duration) {
	h.counts[bucket.Index(d)].Add(1)
	if d >= time.Millisecond {
		h.milliseconds.Add(uint64(d / time.Millisecond))
	}
	d %= time.Millisecond
	if d > 0 {
		h.nanoseconds.Add(uint64(d))
	}
}

func (h *histogram) addTo(sum *events.Histogram) {
	sum.Sum += float64(h.milliseconds.Load())/1e3 + float64(h.nanoseconds.Load())/1e9
	for i := range h.counts {
		sum.Counts[i] += h.counts[i].Load()
	}
}
