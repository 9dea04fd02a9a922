//go:build linux

package hotspot

import (
	"context"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
)

func (s *source) Review(ctx context.Context) *dump.Dump {
	threads, _ := s.kernel.Threads() // the next poll reports a process that has gone
	counts, pinned, carriers := s.countCarriers()
	counts[events.Platform] = max(threads-carriers, 0)
	d := &dump.Dump{Tasks: pinned, Summary: dump.Summary{Threads: threads, Carriers: counts, Limit: s.kernel.NearestLimit(threads)}}
	if carriers == 0 {
		return d
	}

	var pool poolState
	if !s.stacks.busy() {
		pool = s.askScheduler(ctx)
	}
	d.Summary.Parallelism, d.Summary.Queued = pool.parallelism, pool.queued
	if s.isStarved(ctx, pinned, carriers, pool) {
		d.FindStarvation()
	}
	return d
}

// countCarriers returns the carriers by state, their pinned tasks, and their number.
func (s *source) countCarriers() (counts map[events.CarrierState]int, pinned []dump.Task, carriers int) {
	counts = map[events.CarrierState]int{}
	running, blocked := 0, 0 // without a pin that polling knows of
	for tid, slot := range s.slots {
		// The tracker moves each hold that it has inspected from running to its state.
		if slot.task != nil {
			counts[events.Running]++
		}
		switch {
		case slot.task != nil && slot.task.Pin != nil:
			pinned = append(pinned, *slot.task)
			continue
		case slot.task != nil:
			counts[events.Idle]--
		}
		if !s.roster.IsCarrier(tid) {
			continue
		}
		if slot.still {
			blocked++
		} else {
			running++
		}
	}
	carriers = len(pinned) + running + blocked

	for _, task := range s.recorder.pinnedLately() {
		switch {
		case blocked > 0:
			blocked--
		case running > 0:
			running--
		default:
			continue
		}
		pinned = append(pinned, task)
		counts[events.CarrierState(task.Pin.Reason)]++
	}
	counts[events.Running] += running
	counts[events.Idle] += blocked
	return counts, pinned, carriers
}
