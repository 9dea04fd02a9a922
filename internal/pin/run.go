package pin

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"
)

const (
	// budget is the share of one core that a tracker may use. It polls less
	// often if thousands of pins a second would take more.
	budget = 0.05
	// costWindow is how many polls in a row must be dear before that happens.
	// One slow poll means only that the tracker had to wait for a CPU.
	costWindow = 16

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
	// The first review waits until the pins from before the watch are known.
	t.started = time.Now()
	t.reviewed = t.started.Add(min(3*t.Threshold-reviewEvery, 0))

	var costs [costWindow]time.Duration
	noted := false
	for i := 0; ctx.Err() == nil; i++ {
		now := time.Now()
		changes, err := t.step(ctx, now)
		if ctx.Err() != nil {
			return nil
		} else if err != nil {
			_ = t.update(ctx, now, Changes{Ended: slices.Collect(maps.Keys(t.entries))}) // with nothing to inspect it cannot fail
			return err
		}

		cost := time.Since(now)
		costs[i%costWindow] = cost
		stretched := time.Duration(float64(slices.Min(costs[:])) / budget)
		if stretched > 2*t.Threshold && !noted {
			noted = true
			t.Tell(fmt.Sprintf("process %d has so many pins that it is polled only every %s; shorter ones can be missed",
				t.process.PID, stretched.Round(time.Millisecond)))
		}
		t.source.Sleep(ctx, max(max(t.interval(now, len(changes.Began) > 0), stretched)-cost, changes.Rest))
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
