package events

import (
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A Stream passes events from any number of producers to any number of
// subscribers. A producer never waits for a subscriber: one that falls behind
// loses events, and they are counted. The zero value is ready to use.
type Stream struct {
	mu          sync.Mutex // for changes to subscribers, which are made on a copy
	subscribers atomic.Pointer[[]*Subscription]
	dropped     atomic.Uint64
}

// Publish passes e to the subscribers that want it.
func (s *Stream) Publish(e Event) { s.publish(e.Kind, e.Duration, &Life{}, &e) }

// A Life is a start event, or with an Outcome an end event, of a task in this
// process. It is a fraction of the size of an [Event], which would make the stack
// of every new goroutine grow.
type Life struct {
	Name          string
	Scope, Parent uint64
	// Start is in nanoseconds since 1970.
	Start    int64
	Duration time.Duration
	Outcome  Outcome
}

// PublishLife passes the event that l stands for to the subscribers that want it.
func (s *Stream) PublishLife(l *Life) { s.publish(l.kind(), l.Duration, l, nil) }

func (l *Life) kind() Kind {
	if l.Outcome == "" {
		return Start
	}
	return End
}

var pid = os.Getpid()

// fill sets the fields that a Life has, and leaves the rest of e alone.
func (l *Life) fill(e *Event) {
	e.Kind, e.Time, e.PID = l.kind(), time.Unix(0, l.Start+int64(l.Duration)).UTC(), pid
	e.Outcome, e.Duration = l.Outcome, l.Duration
	e.Task.ID, e.Task.Name, e.Task.Scope, e.Task.Parent = l.Scope, l.Name, l.Scope, l.Parent
}

func (s *Stream) publish(kind Kind, d time.Duration, life *Life, whole *Event) {
	for _, sub := range s.current() {
		if sub.filter.admits(kind, d) && !sub.add(life, whole) {
			s.dropped.Add(1)
		}
	}
}

// Enabled reports whether anyone wants events of this kind, so that a producer
// can skip the work of making them.
func (s *Stream) Enabled(kind Kind) bool {
	return slices.ContainsFunc(s.current(), func(sub *Subscription) bool { return sub.filter.wants(kind) })
}

// Flush waits until the subscribers have dealt with what was published, for at
// most timeout. It is for a producer whose process is about to crash.
func (s *Stream) Flush(timeout time.Duration) {
	deadline := time.Now().Add(timeout)
	for _, sub := range s.current() {
		sub.mu.Lock()
		added := sub.taken + uint64(sub.queued)
		sub.mu.Unlock()
		for sub.handled.Load() < added && time.Now().Before(deadline) {
			time.Sleep(time.Millisecond)
		}
	}
}

// Dropped returns how many events the stream's subscribers have lost, in all.
func (s *Stream) Dropped() uint64 { return s.dropped.Load() }

func (s *Stream) current() []*Subscription {
	if list := s.subscribers.Load(); list != nil {
		return *list
	}
	return nil
}

func (s *Stream) change(edit func([]*Subscription) []*Subscription) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.subscribers.Store(new(edit(slices.Clone(s.current()))))
}
