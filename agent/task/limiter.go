package task

import (
	"container/list"
	"context"
	"fmt"
	"math"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vtdiag/vtdiag/internal/golang/taskmark"
)

var lastLimiter atomic.Uint32

// A Limiter bounds how many tasks run at once, across all the groups that share
// it. Slots are given out in the order that they were asked for.
//
// A task that holds a slot should not wait for another of the same limiter: once
// all holders do, none can go on. Dumps and the agent report that as limiter-deadlock.
type Limiter struct {
	name              string
	id                uint32
	limit, maxWaiters int
	maxWait           time.Duration
	gauges            *gauges

	mu      sync.Mutex
	inUse   int
	waiters list.List // of *waiter
	// suspects counts the waiters that may be holding a slot themselves.
	suspects int
}

type waiter struct {
	granted chan struct{}
	suspect bool
}

// A LimiterOption adjusts [NewLimiter].
type LimiterOption func(*Limiter)

// MaxWaiters refuses a task with [ErrQueueFull] if n are waiting already.
func MaxWaiters(n int) LimiterOption { return func(l *Limiter) { l.maxWaiters = n } }

// MaxWait refuses a task with [ErrTimeout] once it has waited for d.
func MaxWait(d time.Duration) LimiterOption { return func(l *Limiter) { l.maxWait = max(d, 1) } }

// NewLimiter returns a limiter with n slots. It panics if n is below 1.
func NewLimiter(name string, n int, opts ...LimiterOption) *Limiter {
	if n < 1 {
		panic(fmt.Sprintf("task: limiter %q has a limit of %d; it must be at least 1", name, n))
	}
	n = min(n, math.MaxInt32)
	l := &Limiter{name: name, id: lastLimiter.Add(1), limit: n, maxWaiters: math.MaxInt}
	l.gauges = limiterGauges.get(name)
	for _, opt := range opts {
		opt(l)
	}
	l.gauges.limit.Add(int64(n))
	runtime.AddCleanup(l, func(g *gauges) { g.limit.Add(-int64(n)) }, l.gauges)
	return l
}

// tryAcquire takes a slot if one is free. Like acquire and release, it treats nil as no limit.
func (l *Limiter) tryAcquire() error {
	if l == nil {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	// A released slot goes straight to a waiter, so a free one means that there is none.
	if l.inUse == l.limit {
		return ErrLimit
	}
	l.take()
	return nil
}

func (l *Limiter) take() {
	l.inUse++
	l.gauges.inUse.Add(1)
	l.gauges.wait.add(0)
}

// acquire waits for a slot for a child of parent.
func (l *Limiter) acquire(ctx context.Context, parent *task) error {
	switch {
	case l == nil:
		return nil
	case ctx.Err() != nil:
		return cancellation(ctx)
	case l.tryAcquire() == nil:
		return nil
	}
	w := &waiter{granted: make(chan struct{}), suspect: l.mayBeHeldBy(parent)}
	l.mu.Lock()
	switch {
	case l.inUse < l.limit:
		l.take()
		l.mu.Unlock()
		return nil
	case l.waiters.Len() >= l.maxWaiters:
		l.mu.Unlock()
		return ErrQueueFull
	}
	place := l.waiters.PushBack(w)
	l.countWaiter(w, +1)
	l.mu.Unlock()

	start := time.Since(epoch)
	err := l.wait(ctx, w)
	l.gauges.wait.add(time.Since(epoch) - start)
	if err != nil {
		l.withdraw(place)
	}
	return err
}

// wait is not inlined, because readers look for its frame.
//
//go:noinline
func (l *Limiter) wait(ctx context.Context, w *waiter) error {
	mark := taskmark.Mark{Kind: taskmark.Waiting, Name: l.name, Limiter: l.id, Limit: uint32(l.limit)}
	mark.Set()
	defer mark.Clear()

	var expired <-chan time.Time
	if l.maxWait > 0 {
		timer := time.NewTimer(l.maxWait)
		defer timer.Stop()
		expired = timer.C
	}
	select {
	case <-w.granted:
		return cancellation(ctx) // nil, unless both happened
	case <-ctx.Done():
		return cancellation(ctx)
	case <-expired:
		return ErrTimeout
	}
}

// withdraw gives up a place in the queue, or the slot that it has just been granted.
func (l *Limiter) withdraw(place *list.Element) {
	l.mu.Lock()
	defer l.mu.Unlock()
	select {
	case <-place.Value.(*waiter).granted:
		l.handOn()
	default:
		l.countWaiter(l.waiters.Remove(place).(*waiter), -1)
	}
}

func (l *Limiter) release() {
	if l != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.handOn()
	}
}

// handOn gives a slot that was in use to the first waiter, or frees it. The caller holds l.mu.
func (l *Limiter) handOn() {
	first := l.waiters.Front()
	if first == nil {
		l.inUse--
		l.gauges.inUse.Add(-1)
		return
	}
	w := l.waiters.Remove(first).(*waiter)
	l.countWaiter(w, -1)
	close(w.granted)
}
