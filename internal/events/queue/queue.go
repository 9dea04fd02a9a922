package queue

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// gatherTime lets events gather while they come fast. Waking a subscriber for
// each would cost a producer more than all else.
const gatherTime = time.Millisecond

// A Filter says which events a queue takes.
type Filter struct {
	// Kinds lists the kinds to take. None means all.
	Kinds []string
	// Threshold leaves out the events with a shorter duration.
	Threshold time.Duration
	// Buffer is how many events may wait to be received.
	Buffer int
}

func (f *Filter) wants(kind string) bool { return len(f.Kinds) == 0 || slices.Contains(f.Kinds, kind) }

// A Queue holds the events that wait for one subscriber.
type Queue[E any] struct {
	filter  Filter
	streams []*Stream[E]
	wake    chan struct{}
	handled atomic.Uint64
	// overdue is the count of handled events that the last flush to time out had waited for.
	overdue atomic.Uint64
	blocks  sync.Pool // of *block[E]

	// The fields that each event writes have a cache line of their own.
	_      cacheLine
	mu     sync.Mutex
	last   *block[E]
	queued int
	_      cacheLine

	first          *block[E]
	taken, dropped uint64
	closed         bool
}

type cacheLine [64]byte

const blockSize = 200

// A block is a piece of a queue. Unlike a slice, a list of them never has to be
// copied while producers wait, and shrinks again after a burst.
type block[E any] struct {
	next    *block[E]
	records [blockSize]record[E]
}

// A record is a queued event. Its life counts only if whole is nil.
type record[E any] struct {
	life  Life
	whole *E
}

// New returns a queue of what streams publish from now on. It keeps the slices that it is given.
func New[E any](filter Filter, streams []*Stream[E]) *Queue[E] {
	q := &Queue[E]{filter: filter, streams: streams, wake: make(chan struct{}, 1)}
	q.blocks.New = func() any { return new(block[E]) }
	for _, s := range streams {
		s.change(func(list []*Queue[E]) []*Queue[E] { return append(list, q) })
	}
	return q
}

// add queues an event, and reports false if there is no room.
func (q *Queue[E]) add(life *Life, whole *E) bool {
	q.mu.Lock()
	n := q.queued
	if n >= q.filter.Buffer {
		q.dropped++
		q.mu.Unlock()
		return false
	}
	switch {
	case n == 0:
		q.first = q.blocks.Get().(*block[E])
		q.last = q.first
	case n%blockSize == 0:
		q.last.next = q.blocks.Get().(*block[E])
		q.last = q.last.next
	}
	r := &q.last.records[n%blockSize]
	r.life, r.whole = *life, whole
	q.queued++
	q.mu.Unlock()
	if n == 0 {
		q.signal()
	}
	return true
}

// added returns how many events have been queued so far.
func (q *Queue[E]) added() uint64 {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.taken + uint64(q.queued)
}

func (q *Queue[E]) signal() {
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

// Receive calls use with each event as it was published, and waits for more. It returns after the
// last event from before Close, or when use returns false, and the queue is then closed. life is
// valid during the call. Only one goroutine may receive.
func (q *Queue[E]) Receive(use func(life *Life, whole *E) bool) {
	defer q.Close()
	for {
		<-q.wake
		first, n, closed := q.takeAll()
		if !q.deliver(first, n, use) {
			return
		}
		q.handled.Add(uint64(n))
		if closed {
			return
		}
		if n > 1 {
			time.Sleep(gatherTime)
		}
	}
}

// takeAll empties the queue in one step, which keeps the lock out of the producers' way.
func (q *Queue[E]) takeAll() (first *block[E], n int, closed bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	first, n = q.first, q.queued
	q.first, q.last, q.queued = nil, nil, 0
	q.taken += uint64(n)
	return first, n, q.closed
}

// deliver passes on the n records that begin in b, and reports false once use does.
func (q *Queue[E]) deliver(b *block[E], n int, use func(*Life, *E) bool) bool {
	for ; n > 0; n -= blockSize {
		for i := range min(n, blockSize) {
			r := &b.records[i]
			whole := r.whole
			if whole != nil {
				r.whole = nil // so that the block does not keep it alive
			}
			if !use(&r.life, whole) {
				return false
			}
		}
		next := b.next
		b.next = nil
		q.blocks.Put(b)
		b = next
	}
	return true
}

// Dropped returns how many events were lost because the buffer was full.
func (q *Queue[E]) Dropped() uint64 {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.dropped
}

// Close takes the queue off its streams. Events that are queued can still be received.
func (q *Queue[E]) Close() {
	for _, s := range q.streams {
		s.change(func(list []*Queue[E]) []*Queue[E] {
			return slices.DeleteFunc(list, func(other *Queue[E]) bool { return other == q })
		})
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	q.signal()
}
