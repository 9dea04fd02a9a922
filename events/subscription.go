package events

import (
	"cmp"
	"iter"
	"os"
	"time"

	"github.com/vtdiag/vtdiag/internal/events/queue"
)

// DefaultBuffer is how many events a subscriber may fall behind by default.
const DefaultBuffer = 1 << 18

// A Filter says which events a subscriber wants. The zero value wants all.
type Filter struct {
	// Kinds lists the kinds to receive. None means all.
	Kinds []Kind
	// Threshold leaves out pinned and end events with a shorter Duration.
	Threshold time.Duration
	// Buffer is how many events may wait to be received. Zero means [DefaultBuffer].
	Buffer int
}

// A Subscription receives events until it is closed.
type Subscription struct{ queue *queue.Queue[Event] }

// Subscribe returns a subscription to what streams publish from now on.
func Subscribe(filter Filter, streams ...*Stream) *Subscription {
	wanted := queue.Filter{Threshold: filter.Threshold, Buffer: cmp.Or(filter.Buffer, DefaultBuffer)}
	for _, kind := range filter.Kinds {
		wanted.Kinds = append(wanted.Kinds, string(kind))
	}
	var sources []*queue.Stream[Event]
	for _, s := range streams {
		sources = append(sources, s.queues())
	}
	return &Subscription{queue.New(wanted, sources)}
}

// Events yields each producer's events in order, and waits for more. It ends
// after the last event from before Close. Leaving the loop early closes the
// subscription. Only one goroutine may receive.
func (sub *Subscription) Events() iter.Seq[Event] {
	return func(yield func(Event) bool) {
		// Every life sets the same fields, so one event serves for all of them.
		ofLife := Event{PID: os.Getpid()}
		sub.queue.Receive(func(life *queue.Life, e *Event) bool {
			if e == nil {
				e = &ofLife
				e.setLife(life)
			}
			return yield(*e)
		})
	}
}

// setLife makes e the start or end event of a task in this process.
func (e *Event) setLife(l *queue.Life) {
	e.Kind = End
	if l.Outcome == "" {
		e.Kind = Start
	}
	e.Time, e.Outcome, e.Duration = time.Unix(0, l.Start+int64(l.Duration)).UTC(), Outcome(l.Outcome), l.Duration
	e.Task.ID, e.Task.Name, e.Task.Scope, e.Task.Parent = l.Scope, l.Name, l.Scope, l.Parent
}

// Dropped returns how many events were lost because the buffer was full.
func (sub *Subscription) Dropped() uint64 { return sub.queue.Dropped() }

// Close ends the subscription. Events that are queued can still be received.
func (sub *Subscription) Close() { sub.queue.Close() }
