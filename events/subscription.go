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
const DefaultBuffer = 1 << 18

// gatherTime lets events gather while they come fast. Waking a subscriber for
// each would cost a producer more than all else.
const gatherTime = time.Millisecond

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
	handled atomic.Uint64

	mu             sync.Mutex
	queue          []record
	added, dropped uint64
	closed         bool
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

// add queues an event, and reports false if there is no room.
func (sub *Subscription) add(life *Life, whole *Event) bool {
	sub.mu.Lock()
	n := len(sub.queue)
	if n >= sub.filter.Buffer {
		sub.dropped++
		sub.mu.Unlock()
		return false
	}
	// This is on the path of every task, so the record is made in place.
	if n == cap(sub.queue) {
		sub.queue = slices.Grow(sub.queue, n+1)
	}
	sub.queue = sub.queue[:n+1]
	r := &sub.queue[n]
	r.life, r.whole = *life, whole
	sub.added++
	sub.mu.Unlock()
	if n == 0 {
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
		var batch []record
		for closed := false; !closed; {
			<-sub.wake
			sub.mu.Lock()
			batch, sub.queue, closed = sub.queue, batch[:0], sub.closed
			sub.mu.Unlock()
			for i := range batch {
				if !yield(batch[i].event()) {
					return
				}
				if batch[i].whole != nil { // writing to the others would only slow their next producer
					batch[i].whole = nil
				}
			}
			sub.handled.Add(uint64(len(batch)))
			if len(batch) > 1 && !closed {
				time.Sleep(gatherTime)
			}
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
