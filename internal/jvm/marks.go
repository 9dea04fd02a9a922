//go:build linux

package jvm

import (
	"hash/maphash"
	"slices"
	"time"

	"github.com/vtdiag/vtdiag/internal/jvm/hotspot"
	"github.com/vtdiag/vtdiag/internal/proc"
	"github.com/vtdiag/vtdiag/internal/snapshot"
)

// The JVM does not number a thread's waits, so a mark is a hash of signs that it has not run:
//
//   - For a task on a platform thread, the kernel's clock. But a thread at a monitor may wake now and then to
//     try it, at intervals that grow to a second. It keeps its mark if it has woken no more often than that.
//   - For an unmounted task, the bytes of its frames, which refer to a new node for each wait. But the collector
//     changes those too. It also flags them, and flagged frames are never written again, so the task has not
//     run since. It then keeps the mark that it had.
//
// Both exceptions take a memory of the last look. In both, a task that has run can be taken for one that has
// not, so the stack and a monitor's owner are part of the mark too, and Explain watches each lock for a moment.

// signs are what a read has learned of whether a task has run.
type signs struct {
	stack uint64
	owner hotspot.Owner
	// waiter is the JVM's record of an unmounted task at a monitor.
	waiter uint64

	// frames is the fingerprint of an unmounted task, unless the collector has been at them.
	frames      uint64
	isCollected bool

	clock proc.Clock
	// retries says that the thread sleeps at a monitor with a timeout. sleeps counts how often it has slept.
	retries bool
	sleeps  uint64
}

// A trail is what one look leaves for the next. It is not changed after its look.
type trail struct {
	time time.Time
	// frames has the last fingerprint that each task had, if it had one.
	frames map[uint64]uint64
	// retriers has the threads that retry a monitor.
	retriers map[uint64]retrier
}

type retrier struct {
	// sleeps is the thread's count at this look, and firstSleeps that at the first look of this wait.
	sleeps, firstSleeps uint64
}

// A marker makes the marks of one look.
type marker struct {
	marks      []snapshot.Mark
	last, next *trail
}

// newMarker takes the trail of the last look, which may be nil.
func newMarker(last *trail) *marker {
	if last == nil {
		last = new(trail)
	}
	return &marker{last: last, next: &trail{time.Now(), map[uint64]uint64{}, map[uint64]retrier{}}}
}

// expect makes room for the marks of about n tasks, since a list that grows to a million is copied five times.
// n comes from the JVM's counters, and may be anything. m may be nil.
func (m *marker) expect(n int) {
	const limit = 1 << 21
	if m != nil && n > 0 {
		n = min(n, limit)
		m.marks = slices.Grow(m.marks, n+n/32)
	}
}

var markSeed = maphash.MakeSeed()

func (m *marker) add(task uint64, s signs) {
	switch {
	case s.retries:
		s.clock, s.sleeps = proc.Clock{}, m.firstSleeps(task, s.sleeps)
	case s.isCollected:
		s.frames, s.isCollected = m.last.frames[task], false
	}
	if s.frames != 0 {
		m.next.frames[task] = s.frames
	}
	m.marks = append(m.marks, snapshot.Mark{Task: task, Wait: maphash.Comparable(markSeed, s)})
}

// firstSleeps returns how often a thread that retries a monitor had slept when its wait was first seen.
func (m *marker) firstSleeps(task, sleeps uint64) uint64 {
	const quickRetries = 5 // The first come after 1, 8, 64 and 512 ms, and one more may follow within the second.
	allowed := quickRetries + uint64(time.Since(m.last.time)/time.Second)
	now := retrier{sleeps, sleeps}
	if before, ok := m.last.retriers[task]; ok && sleeps-before.sleeps <= allowed {
		now.firstSleeps = before.firstSleeps
	}
	m.next.retriers[task] = now
	return now.firstSleeps
}
