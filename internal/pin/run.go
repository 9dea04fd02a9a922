package pin

import (
	"context"
	"fmt"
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
)

// Run polls until ctx is done, and then returns nil; pins that are going on stay
// open. If the source fails, as when its program exits, they end with it.
func (t *Tracker) Run(ctx context.Context) error {
	var costs [costWindow]time.Duration
	noted := false
	timer := time.NewTimer(0)
	defer timer.Stop()
	for i := 0; ; i++ {
		select {
		case <-ctx.Done():
			return nil
		case <-timer.C:
		}
		now := time.Now()
		rest, err := t.step(ctx, now)
		if ctx.Err() != nil {
			return nil
		} else if err != nil {
			_ = t.update(ctx, now, nil) // with nothing to inspect it cannot fail
			return err
		}

		cost := time.Since(now)
		costs[i%costWindow] = cost
		stretched := time.Duration(float64(slices.Min(costs[:])) / budget)
		if stretched > 2*t.interval() && !noted {
			noted = true
			t.Tell(fmt.Sprintf("process %d has so many pins that it is polled only every %s; shorter ones can be missed",
				t.process.PID, stretched.Round(time.Millisecond)))
		}
		timer.Reset(max(max(t.interval(), stretched)-cost, rest))
	}
}

func (t *Tracker) step(ctx context.Context, now time.Time) (rest time.Duration, err error) {
	snapshot, err := t.source.Poll(ctx)
	if err != nil {
		return 0, err
	}
	if err := t.update(ctx, now, snapshot.Holds); err != nil {
		return 0, err
	}
	t.reviewIfDue(now)
	return snapshot.Rest, nil
}
