package watch

import (
	"fmt"
	"slices"
	"time"

	"github.com/vtdiag/vtdiag/internal/watch/pace"
)

const (
	// budget is the share of one core that a tracker may use. It polls less
	// often if thousands of pins a second would take more.
	budget = 0.05
	// thoroughBudget takes its place in a thorough watch.
	thoroughBudget = 0.25
	// costWindow is how many polls in a row must be costly before that happens.
	// One slow poll means only that the tracker had to wait for a CPU.
	costWindow = 16
	// warmUp is how long that goes on before it is told, unless the watch ends. A source
	// reads every thread at first, and those that hold still less often only later.
	warmUp = 10 * time.Second
)

// throttle is the state of a tracker's budget.
type throttle struct {
	costs [costWindow]time.Duration
	next  int // in costs
	// slowSince is since when the polls have been too few to catch every pin, or zero.
	slowSince time.Time
	warned    bool
}

// charge counts the cost of the poll at now.
func (t *tracker) charge(now time.Time, cost time.Duration) {
	t.costs[t.next], t.next = cost, (t.next+1)%costWindow
	switch {
	case t.leastInterval() <= 2*t.Threshold:
		t.slowSince = time.Time{}
	case t.slowSince.IsZero():
		t.slowSince = now
	case now.Sub(t.slowSince) > warmUp:
		t.warnIfSlow()
	}
}

// leastInterval returns the time between polls that keeps them within the budget.
func (t *tracker) leastInterval() time.Duration {
	share := budget
	if t.Thorough {
		share = thoroughBudget
	}
	return pace.Budget{Share: share}.Period(slices.Min(t.costs[:]))
}

func (t *tracker) warnIfSlow() {
	if !t.slowSince.IsZero() && !t.warned {
		t.warned = true
		t.watch.Tell(fmt.Sprintf(
			"process %d has so many pins that it is polled only every %s; shorter ones can be missed",
			t.process.PID, t.leastInterval().Round(time.Millisecond)))
	}
}
