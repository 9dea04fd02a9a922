//go:build linux

package jvm

import (
	"context"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/jvm/hotspot"
	"github.com/vtdiag/vtdiag/internal/kernel"
	"github.com/vtdiag/vtdiag/internal/pin"
)

// A source is the [pin.Source] of a JVM.
type source struct {
	poller
	timer *kernel.Timer // or nil
	// stopRecording ends the flight recording, if there is one, and waits for its last events.
	stopRecording func()

	// These last from one Review to the next, for those that meet a pause.
	pool  poolState
	tasks int
	// nextCount is when the tasks may be counted again.
	nextCount time.Time
}

// Source returns a source of the JVM's pins, which lasts until ctx is done. If opts asks for
// a flight recording, the source keeps one going. Outside a pool, where it can hold up no
// other, it takes the cheapest way to read.
func (p *Process) Source(ctx context.Context, opts pin.Options) pin.Source {
	s := &source{stopRecording: p.startRecording(ctx, opts)}
	s.poller = p.newReader(opts.Pool == nil).newPoller()
	if timer, err := kernel.NewTimer(); err == nil {
		s.timer = timer
		context.AfterFunc(ctx, timer.Close)
	}
	return s
}

func (s *source) Close() {
	s.clocks.Close()
	s.stopRecording()
}

func (s *source) Sleep(ctx context.Context, d time.Duration) {
	if s.timer == nil {
		pin.Sleep(ctx, d)
	} else {
		s.timer.Sleep(d)
	}
}

func (s *source) Poll(context.Context) (pin.Changes, error) { return s.poll() }

// Busy is zero, since a wait ends when its carrier runs.
func (*source) Busy(pin.Hold) time.Duration { return 0 }

func (s *source) Inspect(ctx context.Context, holds []pin.Hold) ([]dump.Task, error) {
	tasks := make([]dump.Task, len(holds))
	blockers := s.kernel.Blockers()
	for i := 0; i < len(holds) && ctx.Err() == nil; i++ {
		slot := s.byAddr[hotspot.ThreadAddr(holds[i].Carrier)]
		seen, err := s.observe(slot.carrier, blockers)
		switch {
		case err != nil:
			return nil, s.explain(err)
		case seen.verdict == restless, seen.clock != slot.wait.clock:
		case seen.verdict == idle:
			tasks[i].State = string(events.Idle)
		default:
			tasks[i] = seen.task
		}
	}
	return tasks, nil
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
	d.Summary.Tasks = s.tasks
	s.pool.addTo(&d.Summary, workers)
	if paused := s.pausedFor(time.Now()); paused >= longPause {
		d.Pause = s.pause(paused)
	}
	return d
}

// readCounts reads the scheduler, and counts the tasks as often as a tenth of a percent of the time allows.
func (s *source) readCounts() {
	const restFactor = 1000
	if s.jdk == nil {
		return
	}
	var pool poolState
	if s.Attempt(func() { pool = s.readPool() }) == nil {
		s.pool = pool
	}
	start := time.Now()
	if start.Before(s.nextCount) {
		return
	}
	var tasks int
	err := s.Attempt(func() {
		_, platform := s.readThreads(s.Threads(nil))
		tasks = s.countTasks(platform)
	})
	if err == nil { // the next poll reports a failure that lasts
		const longestRest = 30 * time.Second // in case vtdiag only had to wait for a CPU
		s.tasks, s.nextCount = tasks, start.Add(min(restFactor*time.Since(start), longestRest))
	}
}
