// Package queue passes events from producers to subscribers, and never makes a producer wait.
// It is what an events.Stream is made of, and gives package task a cheaper way to publish.
//
// Each subscriber has a [Queue] of its own. A producer appends to it under a lock that is held
// for a few instructions, or counts the event as dropped if the queue is full. The subscriber takes
// all that is queued at once, and works through it without the lock.
//
// The type parameter E is always events.Event, which this package cannot import.
package queue

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Untimed is the duration with which to publish an event that no threshold applies to.
const Untimed time.Duration = math.MaxInt64

// A Life is the start of a task in this process, or with an Outcome its end. It is a fraction of the
// size of a whole event, which would make the stack of every new goroutine grow.
type Life struct {
	Name          string
	Scope, Parent uint64
	// Start is in nanoseconds since 1970.
	Start    int64
	Duration time.Duration
	Outcome  string
}

// A Stream is a set of queues. The zero value is ready to use.
type Stream[E any] struct {
	mu      sync.Mutex // for changes to queues, which are made on a copy
	queues  atomic.Pointer[[]*Queue[E]]
	dropped atomic.Uint64
}

// Publish adds an event to the queues that want its kind and duration. The event is whole, or
// life if that is nil. The queues copy life, and keep whole.
func (s *Stream[E]) Publish(kind string, d time.Duration, life *Life, whole *E) {
	for _, q := range s.current() {
		if d >= q.filter.Threshold && q.filter.wants(kind) && !q.add(life, whole) {
			s.dropped.Add(1)
		}
	}
}

// Enabled reports whether any queue wants events of a kind, so that a producer
// can skip the work of making them.
func (s *Stream[E]) Enabled(kind string) bool {
	return slices.ContainsFunc(s.current(), func(q *Queue[E]) bool { return q.filter.wants(kind) })
}

// Flush waits until the subscribers have dealt with what was published, for at
// most timeout. It is for a producer whose process may be about to crash.
//
// A subscriber that has let a flush time out is not waited for again until it has caught up
// with that one. A panic may be recovered, and must not pay for a stalled subscriber each time.
func (s *Stream[E]) Flush(timeout time.Duration) {
	deadline := time.Now().Add(timeout)
	for _, q := range s.current() {
		if q.handled.Load() < q.overdue.Load() {
			continue
		}
		for added := q.added(); q.handled.Load() < added; {
			if !time.Now().Before(deadline) {
				q.overdue.Store(added)
				break
			}
			time.Sleep(time.Millisecond)
		}
	}
}

// Dropped returns how many events the stream's queues have lost, in all.
func (s *Stream[E]) Dropped() uint64 { return s.dropped.Load() }

func (s *Stream[E]) current() []*Queue[E] {
	if list := s.queues.Load(); list != nil {
		return *list
	}
	return nil
}

func (s *Stream[E]) change(edit func([]*Queue[E]) []*Queue[E]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queues.Store(new(edit(slices.Clone(s.current()))))
}
