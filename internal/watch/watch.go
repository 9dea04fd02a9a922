// Package watch is the one way to watch programs. Every command and the agent make a
// [Watch], attach to it what they need, and run it on a subject:
//
//	target.Subject ─ programs ─> tracker ─┬─> events    Stream: the tracer, a recording, evidence
//	                 poll.Source <─┘      ├─> notices   Listen: findings and notes
//	                                      └─> counters  Stats, Findings: metrics and top
//
// The subject finds the programs: one process through its execs, this one, or a command and
// its descendants. Each program gets a tracker, on a goroutine of its own, which repeats four steps:
//
//  1. It polls the program's source for the tasks that have taken or left a carrier (run.go).
//  2. It inspects those that have stayed for the threshold, and publishes their pins (tracker.go).
//  3. It accounts for the carriers' time, with samples for pins under the threshold (ledger.go, sampler.go).
//  4. Once a second it reviews the whole program, and has package diagnose find what is wrong (review.go).
//
// Beside it, on another goroutine, a census may count every task. Each review takes in the latest (census.go).
//
// A tracker polls less often if that gets costly (throttle.go), or if many programs share a [Pool] (pool.go).
// It never waits for anything that is attached to the watch. What could not be read, and the
// times in which vtdiag did not get to look, are told and counted (coverage.go).
package watch

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/target"
	"github.com/vtdiag/vtdiag/internal/watch/poll"
)

// familyRate is how many programs of one subject are polled as often as one would be. More take turns.
const familyRate = 100

// A Watch passes on what it finds in the programs of a subject. Its counters outlast a
// run. The zero value is ready, and all its methods are for any goroutine.
type Watch struct {
	board
	stream    events.Stream
	listeners listeners
	logbook   logbook
}

// Run watches until ctx is done or the subject has ended, and then returns nil. Pins that
// go on when ctx is done stay open; those of a program that ends, end with it.
func (w *Watch) Run(ctx context.Context, subject target.Subject, opts Options) error {
	opts.Threshold = cmp.Or(opts.Threshold, DefaultThreshold)
	w.logbook.begin(subject.IsFamily)
	defer w.logbook.end()
	if subject.IsFamily {
		opts.Pool = &Pool{Turn: opts.Threshold / 2 / familyRate}
	}
	var crowded sync.Once
	track := func(ctx context.Context, program poll.Program) error {
		if subject.IsFamily && opts.Pool.members.Load() >= familyRate {
			crowded.Do(func() {
				w.Tell(fmt.Sprintf("more than %d programs run at once, so they take turns to be polled; "+
					"short pins can be missed", familyRate))
			})
		}
		return w.track(ctx, program, opts)
	}
	lag := func() time.Duration { return max(opts.Pool.round(), opts.Threshold) }
	looked := func(before, now time.Time) {
		if opts.isGap(now.Sub(before), opts.baseInterval(false)) {
			w.gap(before, now)
		}
	}
	return subject.Visit(ctx, target.Visitor{
		Use: track, Tell: w.Tell, Miss: w.miss, Looked: looked, Lag: lag, Interval: opts.baseInterval(false),
	})
}

func (w *Watch) track(ctx context.Context, program poll.Program, opts Options) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	source := program.Source(ctx, poll.Options{
		Shared: opts.Pool != nil, Submits: opts.JFR || opts.Lifecycle, Lifecycle: opts.Lifecycle, Sink: w,
	})
	t := newTracker(w, source, program.Info(), opts)
	t.witness, _ = program.(poll.Witness)
	if opts.Census {
		defer t.startCensus(ctx, program)()
	}
	return t.run(ctx)
}

// Stream returns the stream of the watch's events.
func (w *Watch) Stream() *events.Stream { return &w.stream }

// Publish counts e, and passes it to the stream's subscribers.
func (w *Watch) Publish(e events.Event) {
	w.count(&e)
	w.stream.Publish(e)
}

// Stats returns the counters. The caller must not change what their Watch points to.
func (w *Watch) Stats() events.Stats {
	stats := w.counters()
	stats.Dropped = w.stream.Dropped()
	return stats
}
