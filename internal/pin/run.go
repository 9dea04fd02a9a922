package pin

import (
	"context"
	"maps"
	"slices"
	"time"
)

const (
	maxInterval = 100 * time.Millisecond
	alertTime   = time.Second
)

// Run polls until ctx is done, and then returns nil; pins that are going on stay
// open. If the source fails, as when its program exits, they end with it. It
// closes the source.
func (t *Tracker) Run(ctx context.Context) error {
	t.Board.open(t.process)
	defer t.Board.close()
	defer t.source.Close()
	defer t.join(t.Pool)()
	defer t.warnIfSlow()
	defer func() {
		t.Board.addSeconds(t.closePage())
		t.Board.keepBrief(t.briefPins(time.Now()))
	}()
	// The first review waits until the pins from before the watch are known.
	t.started = time.Now()
	t.reviewed = t.started.Add(min(3*t.Threshold-reviewEvery, 0))

	for ctx.Err() == nil {
		now := time.Now()
		changes, err := t.step(ctx, now)
		if ctx.Err() != nil {
			return nil
		} else if err != nil {
			_ = t.update(ctx, now, Changes{Ended: slices.Collect(maps.Keys(t.entries))}) // with nothing to inspect it cannot fail
			return err
		}

		cost := time.Since(now)
		t.charge(now, cost)
		t.source.Sleep(ctx, max(max(t.interval(now, len(changes.Began) > 0), t.leastInterval())-cost, changes.Rest))
	}
	return nil
}

// interval returns the time from the poll at now to the next. Waking up is most
// of a tracker's cost, so it polls at its fastest only while there are new pins
// to time. Every pin that lasts 1.75 times the threshold is reported.
func (t *Tracker) interval(now time.Time, newHolds bool) time.Duration {
	alert := now.Sub(t.reported) < alertTime
	interval := min(t.Threshold*3/4, maxInterval)
	if alert {
		interval = min(t.Threshold/2, maxInterval)
	}
	if t.ripening > 0 {
		return min(interval, t.ripening)
	}
	return t.stretch(now, interval, alert, newHolds)
}

func (t *Tracker) step(ctx context.Context, now time.Time) (Changes, error) {
	changes, err := t.source.Poll(ctx)
	if err == nil {
		err = t.update(ctx, now, changes)
	}
	if err == nil {
		t.reviewIfDue(ctx, now, changes.Rest)
	}
	return changes, err
}
