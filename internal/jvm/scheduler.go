//go:build linux

package jvm

import (
	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/jvm/hotspot"
)

// scheduler returns the JDK's own, a ForkJoinPool. It is null until the program has used a virtual thread.
func (r *reader) scheduler() hotspot.Object {
	return r.Static(r.BootClass(virtualThreadClass), "DEFAULT_SCHEDULER")
}

// A poolState is what the JDK's scheduler holds at one moment.
type poolState struct{ parallelism, queued int }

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
	return state
}

// addTo completes a summary of a JVM whose scheduler has so many workers. For a queued task
// it starts a worker only while it has fewer than its parallelism. It starts further
// ones as tasks enter certain blocking calls, so by now it would have.
func (p poolState) addTo(s *dump.Summary, workers int) {
	if p.parallelism > 0 {
		s.Parallelism, s.MaxCarriers, s.Queued = p.parallelism, max(p.parallelism, workers), &p.queued
	}
}
