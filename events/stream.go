package events

import "github.com/vtdiag/vtdiag/internal/events/queue"

// A Stream passes events from any number of producers to any number of
// subscribers. A producer never waits for a subscriber: one that falls behind
// loses events, and they are counted. The zero value is ready to use.
type Stream queue.Stream[Event]

func (s *Stream) queues() *queue.Stream[Event] { return (*queue.Stream[Event])(s) }

// Publish passes e to the subscribers that want it.
func (s *Stream) Publish(e Event) {
	duration := queue.Untimed
	if e.Kind == Pinned || e.Kind == End {
		duration = e.Duration
	}
	s.queues().Publish(string(e.Kind), duration, &queue.Life{}, &e)
}

// Dropped returns how many events the stream's subscribers have lost, in all.
func (s *Stream) Dropped() uint64 { return s.queues().Dropped() }
