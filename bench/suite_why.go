package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
)

func init() { suites["why"] = whySuite }

const (
	// whyWaits is the time between the two looks of vtdiag why, in which it does nothing.
	whyWaits = time.Second
	// whyMemory is the most that it may take for a million tasks, in megabytes.
	whyMemory = 300
)

// whySuite measures vtdiag why on a million tasks, beside the peers that only list them.
func whySuite(ctx context.Context, h *harness) ([]row, error) {
	n := h.scaled(1_000_000)
	behind := max(1, n/100)
	shared, err := h.whyInGo(ctx, fmt.Sprintf("%d goroutines on one channel", n), "crowd",
		goAnswer{parked: n, channels: 1})
	if err != nil {
		return nil, err
	}
	tangled, err := h.whyInGo(ctx, fmt.Sprintf("%d on a channel each and %d behind a deadlock", n, behind), "tangle",
		goAnswer{parked: n, channels: n, alarms: 1, deadlocked: 2, behind: behind})
	if err != nil {
		return nil, err
	}
	java, err := h.onJDKs(ctx,
		h.whyInJava(fmt.Sprintf("%d tasks", n), "crowd", javaCensus{parked: n, pinned: 1}),
		h.whyInJava(fmt.Sprintf("%d named tasks in varied stacks", n), "service", javaCensus{parked: n, pinned: 1, named: n}))
	return slices.Concat(shared, tangled, java), err
}

// A goAnswer is what vtdiag why says of a Go load.
type goAnswer struct {
	// parked counts the tasks that were seen twice in one wait for a channel.
	parked, channels int
	alarms           int
	// deadlocked and behind are the culprits of a deadlock, and those that it affects.
	deadlocked, behind int
}

func answerOf(d *dump.Dump) goAnswer {
	a := goAnswer{alarms: len(alarmsOf(d))}
	isPark := func(f events.Frame) bool { return f.Function == parkedFunction }
	channels := map[string]bool{}
	for task := range d.All() {
		w := task.Wait
		if w != nil && w.Kind == dump.WaitReceive && w.Unchanged && slices.ContainsFunc(task.Stack, isPark) {
			a.parked++
			channels[w.Object] = true
		}
	}
	a.channels = len(channels)
	for _, f := range d.Findings {
		if f.Kind == dump.Deadlock {
			a.deadlocked, a.behind = len(f.Culprits), f.Affected
		}
	}
	return a
}

// whyInGo fails unless the answer is right, for the time of a wrong one is of no interest.
func (h *harness) whyInGo(ctx context.Context, load, scenario string, want goAnswer) ([]row, error) {
	t, err := h.startTarget(ctx, scenario, want.parked, want.behind)
	if err != nil {
		return nil, err
	}
	defer t.stop()
	d, err := h.why(ctx, t)
	if err != nil {
		return nil, err
	}
	if got := answerOf(d); got != want {
		return nil, fmt.Errorf("of %s, vtdiag why says %+v, want %+v", load, got, want)
	}
	ours, err := h.measureWhy(ctx, t)
	if err != nil {
		return nil, err
	}
	theirs, err := h.measure(t.fetch(ctx, groupedProfile))
	return []row{
		faster("`why` beyond its wait, "+load, ours.wall, "`debug=1`", theirs.wall, 1),
		atMost("`why`, peak memory, "+load, ours.peakMB, whyMemory, "MB"),
	}, err
}

// whyInJava returns the like of whyInGo for a scenario of Load.java.
func (h *harness) whyInJava(load, scenario string, want javaCensus) func(context.Context, jdk) ([]row, error) {
	return func(ctx context.Context, j jdk) ([]row, error) {
		t, err := j.start(ctx, "Load", scenario, strconv.Itoa(want.parked))
		if err != nil {
			return nil, err
		}
		defer t.stop()
		d, err := h.why(ctx, t)
		if err != nil {
			return nil, err
		}
		var got javaCensus
		if err := got.count(d); err != nil {
			return nil, err
		}
		if alarms := alarmsOf(d); got != want || len(alarms) > 0 {
			return nil, fmt.Errorf("of %s, vtdiag why has %+v and the findings %q, want %+v and none", load, got, alarms, want)
		}
		ours, err := h.measureWhy(ctx, t)
		if err != nil {
			return nil, err
		}
		theirs, err := j.dumpToFile(ctx, t, "plain")()
		return []row{
			faster("`why` beyond its wait, "+load, ours.wall, "`Thread.dump_to_file`", theirs.wall, 4),
			atMost("`why`, peak memory, "+load, ours.peakMB, whyMemory, "MB"),
		}, err
	}
}

// measureWhy leaves the wait out of the time.
func (h *harness) measureWhy(ctx context.Context, t *target) (sample, error) {
	s, err := h.measure(h.process(ctx, h.program("vtdiag"), "why", t.pid))
	s.wall -= whyWaits
	return s, err
}
