// Package pace times recurring work: it sleeps, and keeps a job within a share of the time.
package pace

import (
	"context"
	"sync"
	"time"
)

// Sleep reports whether d passed before ctx was done.
func Sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
		return false
	case <-timer.C:
		return true
	}
}

// Await returns once done, which it asks each millisecond, is true, or ctx is done.
func Await(ctx context.Context, done func() bool) {
	for !done() {
		if !Sleep(ctx, time.Millisecond) {
			return
		}
	}
}

// Join waits for a group of goroutines, but only until ctx is done.
func Join(ctx context.Context, group *sync.WaitGroup) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		group.Wait()
	}()
	select {
	case <-done:
	case <-ctx.Done():
	}
}

// UntilTick returns the time from now to the next multiple of period. All who sleep
// that long wake at one instant, which pays since waking costs more than polling.
func UntilTick(now time.Time, period time.Duration) time.Duration {
	return period - time.Duration(now.UnixNano())%period
}

// A Budget keeps a recurring job within a share of the time, by spacing its runs in
// proportion to what they cost.
type Budget struct {
	// Share is such as 0.01 for 1% of one core.
	Share float64
	// MaxPeriod, unless it is zero, bounds the time between runs. It is for a job that
	// something else may have held up.
	MaxPeriod time.Duration

	next time.Time
}

// Period returns the least time from the start of a run with this cost to the start of the next.
func (b Budget) Period(cost time.Duration) time.Duration {
	period := time.Duration(float64(cost) / b.Share)
	if b.MaxPeriod > 0 {
		return min(period, b.MaxPeriod)
	}
	return period
}

// Run runs job, unless the last run has yet to be paid for.
func (b *Budget) Run(job func()) {
	start := time.Now()
	if start.Before(b.next) {
		return
	}
	job()
	b.next = start.Add(b.Period(time.Since(start)))
}
