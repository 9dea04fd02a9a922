package watch

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/vtdiag/vtdiag/internal/watch/poll"
)

const (
	maxInterval = 100 * time.Millisecond
	// activeTime is how long after a new pin a tracker polls at its fastest.
	activeTime = time.Second
)

// run polls until ctx is done, and then returns nil; pins that are going on stay
// open. If the source fails, as when its program exits, they end with it. It
// closes the source.
func (t *tracker) run(ctx context.Context) error {
	t.watch.open(t.process)
	defer t.watch.close()
	defer t.source.Close()
	leave := t.join(t.Pool)
	defer leave()
	defer t.warnIfSlow()
	defer func() {
		t.watch.addSeconds(t.closePage())
		t.watch.keepBrief(t.briefPins(time.Now()))
	}()
	// The last review is backdated, so that the first comes after three thresholds, or after a
	// second if that is sooner. By then the pins from before the watch are known.
	t.started = time.Now()
	t.reviewed = t.started.Add(min(3*t.Threshold-reviewEvery, 0))

	for {
		now := time.Now()
		changes, err := t.step(ctx, now)
		if ctx.Err() != nil {
			return nil
		}
		if err != nil {
			all := poll.Changes{Ended: slices.Collect(maps.Keys(t.entries))}
			_ = t.update(ctx, now, all) // with nothing to inspect it cannot fail
			return err
		}

		cost := time.Since(now)
		t.charge(now, cost)
		interval := max(t.interval(now, len(changes.Began) > 0), t.leastInterval())
		t.source.Sleep(ctx, max(interval-cost, changes.Rest))
		if ctx.Err() != nil {
			return nil
		}
	}
}

// interval returns the time from the poll at now to the next. Waking up is most
// of a tracker's cost, so it polls at its fastest only while there are new pins
// to time. Every pin that lasts 1.75 times the threshold is reported.
func (t *tracker) interval(now time.Time, hasNewHolds bool) time.Duration {
	isActive := now.Sub(t.lastReportAt) < activeTime
	interval := min(t.Threshold*3/4, maxInterval)
	if isActive {
		interval = min(t.Threshold/2, maxInterval)
	}
	if t.untilThreshold > 0 {
		return min(interval, t.untilThreshold)
	}
	return t.untilTurn(now, interval, isActive, hasNewHolds)
}

func (t *tracker) step(ctx context.Context, now time.Time) (poll.Changes, error) {
	changes, err := t.source.Poll(ctx)
	if err != nil {
		return changes, err
	}
	if gauge, ok := t.source.(poll.Gauge); ok && t.Gauge != nil {
		if err := t.Gauge(gauge); err != nil {
			return changes, err
		}
	}
	if err := t.update(ctx, now, changes); err != nil {
		return changes, err
	}
	t.reviewIfDue(ctx, now, changes.Rest)
	return changes, nil
}
