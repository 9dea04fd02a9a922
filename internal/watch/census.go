package watch

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vtdiag/vtdiag/internal/target"
	"github.com/vtdiag/vtdiag/internal/watch/census"
	"github.com/vtdiag/vtdiag/internal/watch/poll"
)

// censusGrace is how long a census may be overdue, besides one interval, before its counts are withdrawn.
const censusGrace = 2 * time.Minute

// A censusLink is a tracker's end of its census. The two share only the latest result, so neither waits for the other.
type censusLink struct {
	counted     atomic.Pointer[census.Result]
	toldOverdue bool
}

// startCensus takes a census of the program again and again, until stop is called.
func (t *tracker) startCensus(ctx context.Context, program poll.Program) (stop func()) {
	readable, ok := program.(target.Program)
	if !ok {
		t.watch.Tell(fmt.Sprintf("no census of process %d can be taken, so its deadlocks, stuck locks and leaks "+
			"go unreported", t.process.PID))
		return func() {}
	}
	budget := new(census.Budget)
	if t.Pool != nil {
		budget = &t.Pool.censuses
	}
	ctx, cancel := context.WithCancel(ctx)
	var wg sync.WaitGroup
	wg.Go(func() {
		census.Run(ctx, readable, census.Options{
			App: t.App, Ignore: t.Ignore, Budget: budget, Tell: t.watch.Tell,
			Report: func(result census.Result) { t.counted.Store(&result) },
		})
	})
	return func() {
		cancel()
		wg.Wait()
	}
}

// latestCensus returns the result of the latest census. One that is long overdue has only its findings.
func (t *tracker) latestCensus(now time.Time) census.Result {
	result := t.counted.Load()
	if result == nil {
		return census.Result{}
	}
	if result.Stats == nil || now.Sub(result.Stats.Time) < 2*result.Stats.Interval+censusGrace {
		t.toldOverdue = false
		return *result
	}
	if !t.toldOverdue {
		t.toldOverdue = true
		t.watch.Tell(fmt.Sprintf("the census of process %d is overdue, so new deadlocks, stuck locks and leaks "+
			"can be missed; vtdiag may lack CPU time", t.process.PID))
	}
	return census.Result{Findings: result.Findings}
}
