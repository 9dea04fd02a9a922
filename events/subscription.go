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

	// What each event writes lies close together, and apart from what it only reads.
	_      cacheLine
	mu     sync.Mutex
	last   *block
	queued int
	_      cacheLine

	first          *block
	taken, dropped uint64
	closed         bool
}

type cacheLine [64]byte

const blockSize = 200

// A block is a piece of a queue. Unlike a slice, a list of them never has to be
// copied while producers wait, and shrinks again after a burst.
type block struct {
	next    *block
	records [blockSize]record
}

// A record is a queued event, in one form or the other.
type record struct {
	life  Life
	whole *Event
}

var blocks = sync.Pool{New: func() any { return new(block) }}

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
	n := sub.queued
	if n >= sub.filter.Buffer {
		sub.dropped++
		sub.mu.Unlock()
		return false
	}
	switch {
	case n == 0:
		sub.first = blocks.Get().(*block)
		sub.last = sub.first
	case n%blockSize == 0:
		sub.last.next = blocks.Get().(*block)
		sub.last = sub.last.next
	}
	r := &sub.last.records[n%blockSize]
	r.life, r.whole = *life, whole
	sub.queued++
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
		for closed := false; !closed; {
			<-sub.wake
			// Taking all that is queued at once keeps the lock out of producers' way.
			sub.mu.Lock()
			b, n := sub.first, sub.queued
			sub.first, sub.last, sub.queued, closed = nil, nil, 0, sub.closed
			sub.taken += uint64(n)
			sub.mu.Unlock()
			for left := n; left > 0; left -= blockSize {
				if !b.deliver(min(left, blockSize), yield) {
					return
				}
				done := b
				b, done.next = b.next, nil
				blocks.Put(done)
			}
			if sub.handled.Add(uint64(n)); n > 1 && !closed {
				time.Sleep(gatherTime)
			}
		}
	}
}

func (b *block) deliver(used int, yield func(Event) bool) bool {
	var life Event
	for i := range used {
		r, e := &b.records[i], &life
		if r.whole != nil {
			e, r.whole = r.whole, nil
		} else {
			r.life.fill(e)
		}
		if !yield(*e) {
			return false
		}
	}
	return true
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
