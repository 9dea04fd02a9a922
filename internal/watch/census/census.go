// Package census counts every task of a program again and again, and raises the findings of "why".
//
// One census has these steps. Those that read the program are the steps of [target.Series].
//
//  1. It looks at every task, and compares that with the census before.
//  2. It dates the waits for locks, pools and peers from the census that first saw them (ages.go).
//  3. It takes over the holders that are known, as far as nothing has moved. If a lock or a pool is
//     still a suspect, it looks for the holders (holders.go).
//  4. Likewise it takes over the leaks, and reads the heap if there is reason to (heap.go).
//  5. The rules of package diagnose judge the dump. What they find must last before it stands (standing.go).
//  6. It counts the tasks by site and kind of wait (count.go).
//
// The CPU time of all that comes from a [Budget], which sets the time to the next census.
package census

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/diagnose"
	"github.com/vtdiag/vtdiag/internal/target"
	"github.com/vtdiag/vtdiag/internal/target/focus"
	"github.com/vtdiag/vtdiag/internal/watch/pace"
)

const (
	// leastInterval is the least rest between two censuses, and the wait before the first.
	leastInterval = time.Second
	// promptInterval is the longest rest while a verdict is pending, as far as the credit lasts.
	promptInterval = lastingTime / (lastingCensuses - 1)
	// toldFailures is how many censuses in a row must fail before that is told. One may meet the program's end.
	toldFailures = 2
)

var errPaused = errors.New("it is in a pause of its garbage collector")

// Options say how to take the censuses of a program.
type Options struct {
	App    focus.App
	Ignore *regexp.Regexp
	Budget *Budget
	// Report is given the result of each census, and Tell a note of what cannot be done.
	Report func(Result)
	Tell   func(note string)
}

// A Result is what is known after a census. Nothing in it is changed later.
type Result struct {
	// Findings are those that stand. A census that fails leaves them standing.
	Findings []dump.Finding
	// Stats and Dump are nil if the census has failed. The dump has every task, and the findings that stand.
	Stats *events.CensusStats
	Dump  *dump.Dump
}

// A taker takes the censuses of one program.
type taker struct {
	Options
	pid    int
	series *target.Series
	member *member

	history  diagnose.History
	ages     ages
	holders  holderMemory
	heap     heapMemory
	standing standing

	// taken counts the censuses that have succeeded, and failures those that have failed since the last of them.
	taken, failures int
	// routine is the cost of the latest census and of the rest before it, without what the credit has paid.
	routine time.Duration
	// told has the notes that have been passed on.
	told map[string]bool
}

// Run takes censuses of a program until ctx is done.
func Run(ctx context.Context, program target.Program, opts Options) {
	t := &taker{
		Options: opts, pid: program.Info().PID, series: target.NewSeries(program), member: opts.Budget.join(),
		told: map[string]bool{},
	}
	defer t.member.leave()
	ctx = pace.Alone(ctx) // The polls need a free processor.
	for interval := leastInterval; t.rest(ctx, interval); {
		var result Result
		var err error
		t.routine += t.Budget.inTurn(ctx, func() { result, err = t.take(ctx, interval) })
		if ctx.Err() != nil {
			return
		}
		t.countOutcome(err)
		interval = t.nextInterval()
		if err == nil {
			result.Stats.Interval = interval
		}
		t.Report(result)
	}
}

// rest waits out the interval between two censuses, and reports whether ctx has outlasted it.
func (t *taker) rest(ctx context.Context, interval time.Duration) bool {
	end := time.Now().Add(interval)
	t.routine = t.Budget.measure(func() {
		_ = t.series.WatchCarriers(ctx, interval) // What makes this fail makes the next look fail too.
	})
	return pace.Sleep(ctx, time.Until(end))
}

// take takes one census, at least interval after the last.
func (t *taker) take(ctx context.Context, interval time.Duration) (Result, error) {
	look, err := t.series.Look(ctx, interval)
	if err == nil && look.Pause != nil {
		err = errPaused
	}
	if err != nil {
		return Result{Findings: t.standing.findings()}, err
	}
	d := look.Dump
	t.ages.record(d, time.Now())
	unexamined := t.findHolders(ctx, d)
	t.findLeaks(ctx, d, len(unexamined) == 0)
	target.DumpOptions{All: true, App: t.App, Ignore: t.Ignore}.ApplyAfter(&t.history, d)
	t.standing.update(d.Findings, unexamined, time.Now())

	d.Findings = t.standing.findings()
	stats := count(d)
	stats.OldestLockWait = t.ages.oldestLockWait
	return Result{Findings: d.Findings, Stats: stats, Dump: d}, nil
}

// onCredit runs a part of a census that an account pays for, and returns its cost.
func (t *taker) onCredit(p purpose, job func()) time.Duration {
	cost := t.Budget.measure(job)
	t.Budget.charge(p, cost)
	t.routine -= cost
	return cost
}

func (t *taker) countOutcome(err error) {
	if err == nil {
		t.taken, t.failures = t.taken+1, 0
		return
	}
	t.failures++
	if t.failures == toldFailures {
		t.Tell(fmt.Sprintf("the census of process %d fails, so its deadlocks, stuck locks and leaks can be missed: %v",
			t.pid, err))
	}
}

// nextInterval pays for the last census, and returns the rest until the next.
//
// The second census comes soon, since only two can show what stands still, and so do those
// that a pending verdict waits for. The credit pays for what is thus cut from the rest.
func (t *taker) nextInterval() time.Duration {
	cost := max(t.routine, 0)
	interval := max(t.member.period(cost), leastInterval)
	wanted := interval
	switch {
	case t.taken == 1 && t.failures == 0:
		wanted = leastInterval
	case t.standing.isPending():
		wanted = promptInterval
	}
	if wanted < interval && t.Budget.allows(closerLooks, urgent) {
		t.Budget.charge(closerLooks, cost)
		return wanted
	}
	return interval
}

// tellOnce passes on a note about the program, unless one of the same topic has been.
func (t *taker) tellOnce(topic, note string) {
	if !t.told[topic] {
		t.told[topic] = true
		t.Tell(fmt.Sprintf("in process %d, %s", t.pid, note))
	}
}
