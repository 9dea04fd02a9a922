//go:build linux

package jvm

import (
	"context"
	"fmt"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/jvm/hotspot"
	"github.com/vtdiag/vtdiag/internal/proc"
	"github.com/vtdiag/vtdiag/internal/snapshot"
	"github.com/vtdiag/vtdiag/internal/watch/pace"
	"github.com/vtdiag/vtdiag/internal/watch/poll"
)

// A source is the [poll.Source] of a JVM.
type source struct {
	poller
	timer *proc.Timer
	sink  poll.Sink
	// stopRecording ends the flight recording, if there is one, and waits for its last events.
	stopRecording func()

	// These last from one Review to the next, for those that meet a pause.
	pool  reading[poolState]
	tasks reading[taskCounts]
	// counts is the budget for counting the tasks, which asks each executor.
	counts pace.Budget
	memory snapshot.MemoryGauge
}

// Source returns a source of the JVM's pins, which lasts until ctx is done. If opts asks for
// events that polling cannot see, the source keeps a flight recording going.
func (p *Process) Source(ctx context.Context, opts poll.Options) poll.Source {
	return &source{
		poller: p.newReader(!opts.Shared).newPoller(), timer: proc.NewTimer(ctx), sink: opts.Sink,
		counts:        pace.Budget{Share: 0.001, MaxPeriod: 30 * time.Second},
		stopRecording: p.startRecording(ctx, opts),
	}
}

func (s *source) Close() {
	s.clocks.Close()
	s.stopRecording()
}

func (s *source) Sleep(_ context.Context, d time.Duration) { s.timer.Sleep(d) }

// Busy is zero, since a wait ends when its carrier runs.
func (*source) Busy(poll.Hold) time.Duration { return 0 }

func (s *source) Inspect(ctx context.Context, holds []poll.Hold) ([]poll.Inspection, error) {
	inspections := make([]poll.Inspection, len(holds))
	blockers := s.kernel.Blockers()
	for i := 0; i < len(holds) && ctx.Err() == nil; i++ {
		slot := s.byAddr[hotspot.ThreadAddr(holds[i].Carrier)]
		seen, err := s.observe(slot.carrier, blockers)
		if err != nil {
			return nil, s.explain(err)
		}
		if seen.clock == slot.wait.clock {
			inspections[i] = seen.Inspection
		}
	}
	return inspections, nil
}

func (s *source) Review(context.Context) *dump.Dump {
	states, workers := map[events.CarrierState]int{events.Running: 0, events.Idle: 0}, 0
	for _, slot := range s.slots {
		switch {
		case slot.hasTask:
			states[events.Running]++
		case slot.isCarrier:
			states[events.Idle]++
		}
		if slot.isCarrier && !slot.Custom {
			workers++
		}
	}
	s.readCounts()
	d := &dump.Dump{Summary: s.summary(states)}
	tasks := s.tasks.value
	d.Summary.Tasks, d.Summary.Started = tasks.live, s.startedSoFar(tasks.started, tasks.live)
	d.Summary.Memory = s.memory.Read(s.kernel.Memory)
	s.pool.value.addTo(&d.Summary, workers)
	if paused := s.failures.pausedFor(time.Now()); paused >= longPause {
		d.Pause = s.pause(paused)
	}
	return d
}

// readCounts reads the scheduler, and counts the tasks as often as the budget allows.
func (s *source) readCounts() {
	if !s.hasScheduler {
		return
	}
	tell := func(loss string, err error) {
		if err != nil {
			s.sink.Tell(fmt.Sprintf("in process %d, %s: %v", s.kernel.PID, loss, err))
		}
	}
	tell("the scheduler cannot be read, so starved carriers go unreported", s.pool.update(s.reader, s.readPool))
	s.counts.Run(func() {
		tell("the tasks cannot be counted", s.tasks.update(s.reader, func() taskCounts {
			_, platform := s.readThreads(s.Threads(nil))
			return taskCounts{live: s.countTasks(platform), started: s.countStarted()}
		}))
	})
}

// taskCounts are read together, so that their difference is the number of tasks that have ended.
type taskCounts struct {
	live    int
	started uint64
}

// A reading is a value that is read again and again. Polls do not read it, so they do not notice if it cannot be.
type reading[T poolState | taskCounts] struct {
	value T
	// faults counts those since the value was last read.
	faults int
}

// update reads the value anew. An attempt that fails leaves the last one, unless that
// keeps happening: then the value becomes zero, and update returns the fault, once.
func (v *reading[T]) update(r *reader, read func() T) error {
	const lastingFaults = 5
	var value, zero T
	err := r.Attempt(func() { value = read() })
	switch {
	case err == nil:
		v.value, v.faults = value, 0
	case isFault(err):
		v.faults++
		if v.faults == lastingFaults {
			v.value = zero
			return err
		}
	}
	return nil
}
