package events

import (
	"cmp"
	"iter"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// DefaultBuffer is how many events a subscriber may fall behind by default.
const DefaultBuffer = 1 << 16

// A Stream passes events from any number of producers to any number of
// subscribers. A producer never waits for a subscriber: one that falls behind
// loses events, and they are counted. The zero value is ready to use.
type Stream struct {
	mu          sync.Mutex // for changes to subscribers, which are made on a copy
	subscribers atomic.Pointer[[]*Subscription]
	dropped     atomic.Uint64
}

// Publish passes e to the subscribers that want it.
func (s *Stream) Publish(e Event) {
	for _, sub := range s.current() {
		if sub.filter.admits(e.Kind, e.Duration) && !sub.add(e) {
			s.dropped.Add(1)
		}
	}
}

// Enabled reports whether anyone wants events of this kind, so that a producer
// can skip the work of making them.
func (s *Stream) Enabled(kind Kind) bool {
	return slices.ContainsFunc(s.current(), func(sub *Subscription) bool { return sub.filter.wants(kind) })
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

// A Filter says which events a subscriber wants. The zero value wants all.
type Filter struct {
	// Kinds lists the kinds to receive. None means all.
	Kinds []Kind
	// Threshold leaves out pinned and end events with a shorter Duration.
	Threshold time.Duration
	// Buffer is how many events may wait to be received. Zero means [DefaultBuffer].
	Buffer int
}

func (f *Filter) wants(kind Kind) bool { return len(f.Kinds) == 0 || slices.Contains(f.Kinds, kind) }

func (f *Filter) admits(kind Kind, d time.Duration) bool {
	return f.wants(kind) && (d >= f.Threshold || (kind != Pinned && kind != End))
}

// A Subscription receives events until it is closed.
type Subscription struct {
	filter  Filter
	streams []*Stream
	wake    chan struct{}

	mu      sync.Mutex
	queue   []Event
	dropped uint64
	closed  bool
}

// Subscribe returns a subscription to what streams publish from now on.
func Subscribe(filter Filter, streams ...*Stream) *Subscription {
	filter.Kinds, filter.Buffer = slices.Clone(filter.Kinds), cmp.Or(filter.Buffer, DefaultBuffer)
	sub := &Subscription{filter: filter, streams: slices.Clone(streams), wake: make(chan struct{}, 1)}
	for _, s := range streams {
		s.change(func(list []*Subscription) []*Subscription { return append(list, sub) })
	}
	return sub
}

// add queues e, and reports false if there is no room.
func (sub *Subscription) add(e Event) bool {
	sub.mu.Lock()
	defer sub.mu.Unlock()
	if len(sub.queue) >= sub.filter.Buffer {
		sub.dropped++
		return false
	}
	if sub.queue = append(sub.queue, e); len(sub.queue) == 1 {
		sub.signal()
	}
	return true
}

func (sub *Subscription) signal() {
	select {
	case sub.wake <- struct{}{}:
	default:
	}
}

// Events yields each producer's events in order, and waits for more. It ends
// after the last event from before Close. Leaving the loop early closes the
// subscription. Only one goroutine may receive.
func (sub *Subscription) Events() iter.Seq[Event] {
	return func(yield func(Event) bool) {
		defer sub.Close()
		// Taking all that is queued at once keeps the lock out of producers' way.
		var batch []Event
		for closed := false; !closed; {
			<-sub.wake
			sub.mu.Lock()
			batch, sub.queue, closed = sub.queue, batch[:0], sub.closed
			sub.mu.Unlock()
			for _, e := range batch {
				if !yield(e) {
					return
				}
			}
			clear(batch)
		}
	}
}

// Dropped returns how many events were lost because the buffer was full.
func (sub *Subscription) Dropped() uint64 {
	sub.mu.Lock()
	defer sub.mu.Unlock()
	return sub.dropped
}

// Close ends the subscription. Events that are queued can still be received.
func (sub *Subscription) Close() {
	for _, s := range sub.streams {
		s.change(func(list []*Subscription) []*Subscription {
			return slices.DeleteFunc(list, func(other *Subscription) bool { return other == sub })
		})
	}
	sub.mu.Lock()
	defer sub.mu.Unlock()
	sub.closed = true
	sub.signal()
}
