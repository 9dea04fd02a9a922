//go:build linux

package jvm

import (
	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/jvm/hotspot"
)

// The JDK's scheduler is a ForkJoinPool. For a queued task it wakes or starts a worker only while fewer
// than its parallelism are active. A pinned worker counts as active. One that enters certain blocking
// calls, such as file I/O on JDK 21, does not: a spare takes its place. After that call the pool has
// more workers than its parallelism, for 30 s, and some stay asleep however many tasks are queued.

// scheduler returns the JDK's own. It is null until the program has used a virtual thread.
func (r *reader) scheduler() hotspot.Object {
	return r.Static(r.BootClass(virtualThreadClass), "DEFAULT_SCHEDULER")
}

// A poolState is what the JDK's scheduler holds at one moment.
type poolState struct {
	parallelism, queued int
	// surplus counts the sleeping workers that the pool would not wake for a queued task.
	surplus int
}

func (r *reader) readPool() poolState {
	const maxQueues, usualQueue = 1 << 16, 256
	pool := r.scheduler()
	state := poolState{parallelism: pool.Int(pool.Field("parallelism"))}
	array := pool.Follow("queues")
	queues := array.Elements(nil, 0, min(array.Len(), maxQueues))
	r.Prefetch(queues, usualQueue)
	for _, ref := range queues {
		// Both ends count up for ever, and wrap around.
		queue := r.Object(ref)
		state.queued += int(max(int32(queue.Int(queue.Field("top"))-queue.Int(queue.Field("base"))), 0))
	}
	active, asleep := r.countWorkers(pool, queues)
	wakeable := max(state.parallelism-active, 0)
	state.surplus = max(asleep-wakeable, 0)
	return state
}

// countWorkers decodes the pool's control word. From the top, that has 16 bits for the number of
// active workers, 16 for that of all, and 32 for the head of a list of those that sleep. The
// lower half of a link in that list is the index of the worker's queue.
func (r *reader) countWorkers(pool hotspot.Object, queues []hotspot.Ref) (active, asleep int) {
	const activeShift, totalShift = 48, 32
	control := pool.Long(pool.Field("ctl"))
	active, total := int(int16(control>>activeShift)), int(int16(control>>totalShift))
	for link := int32(control); link != 0 && asleep < total-active; asleep++ {
		index := int(uint16(link))
		if index >= len(queues) {
			break // The array has grown while it was read.
		}
		queue := r.Object(queues[index])
		link = int32(queue.Int(queue.Field("stackPred")))
	}
	return active, asleep
}

// addTo completes a summary of a JVM whose scheduler has so many workers.
func (p poolState) addTo(s *dump.Summary, workers int) {
	if p.parallelism > 0 {
		s.Parallelism, s.MaxCarriers, s.Queued = p.parallelism, max(p.parallelism, workers-p.surplus), &p.queued
	}
}
