package main

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/vtdiag/vtdiag/dump"
)

func init() { suites["healthy"] = healthySuite }

// healthySuite runs vtdiag why on real servers with which nothing is wrong.
func healthySuite(ctx context.Context, h *harness) ([]row, error) {
	var rows []row
	for _, start := range []serviceStarter{h.startEtcd, h.startRclone} {
		s, err := start(ctx, stock)
		if err != nil {
			return nil, err
		}
		more, err := h.loadedAndIdle(ctx, s)
		s.stop()
		if err != nil {
			return nil, err
		}
		rows = append(rows, more...)
	}
	sickGo, err := h.deadlockControl(ctx)
	if err != nil {
		return nil, err
	}
	leaks, err := h.rotatingList(ctx)
	if err != nil {
		return nil, err
	}

	s, err := h.startShop(ctx)
	if err != nil {
		return nil, err
	}
	defer s.stop()
	more, err := h.loadedAndIdle(ctx, &s.service)
	if err != nil {
		return nil, err
	}
	sickShop, err := h.poolControl(ctx, s)
	return slices.Concat(rows, more, leaks, []row{sickGo, sickShop}), err
}

// loadedAndIdle loads s first, so that when idle it has the connections and workers that a load leaves behind.
func (h *harness) loadedAndIdle(ctx context.Context, s *service) ([]row, error) {
	runs := h.scaled(200)
	var loaded row
	err := s.underLoad(ctx, func(l *traffic) error {
		alarms, err := h.alarmsIn(ctx, s.target, runs)
		loaded = silence("`why`, loaded "+s.name, fmt.Sprintf("%d runs and %d requests", runs, l.answered.Load()), alarms)
		return err
	})
	if err != nil {
		return nil, err
	}
	alarms, err := h.alarmsIn(ctx, s.target, runs)
	return []row{loaded, silence("`why`, idle "+s.name, fmt.Sprint(runs, " runs"), alarms)}, err
}

// alarmsIn returns the findings above info of some runs of vtdiag why, and their leaks of any severity.
// The runs mostly sleep, so they overlap.
func (h *harness) alarmsIn(ctx context.Context, t *target, runs int) ([]string, error) {
	const atOnce = 10
	alarms := make([][]string, runs)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i := range runs {
		group.Go(func() error {
			// Runs that began together would all see the same two moments.
			if i < atOnce {
				time.Sleep(time.Duration(i) * whyWaits / atOnce)
			}
			d, err := h.why(ctx, t)
			if err == nil {
				alarms[i] = append(alarmsOf(d), leaksOf(d)...)
			}
			return err
		})
	}
	err := group.Wait()
	return slices.Concat(alarms...), err
}

// leaksOf returns a line for each group of tasks that are said to have leaked, and one if the search was not made.
func leaksOf(d *dump.Dump) (lines []string) {
	if d.Process.Runtime == dump.Go && d.LeakSearch == nil {
		lines = append(lines, "no search for leaks")
	}
	for _, group := range d.Groups() {
		if group.Task.HasLeaked() {
			site, _ := group.Task.Site()
			lines = append(lines, fmt.Sprintf("%s of %d in %s: %+v", dump.TaskLeak, len(group.IDs), site, *group.Task.Wait))
		}
	}
	return lines
}

// rotatingList looks at idle workers whose channels a search can lose sight of, and at a real leak as the control.
func (h *harness) rotatingList(ctx context.Context) ([]row, error) {
	const workers = 200
	healthy, err := h.startTarget(ctx, "rotating", workers)
	if err != nil {
		return nil, err
	}
	defer healthy.stop()
	runs := h.scaled(200)
	falseAlarms, err := h.alarmsIn(ctx, healthy, runs)
	if err != nil {
		return nil, err
	}
	sick, err := h.startTarget(ctx, "heap-tree", 1)
	if err != nil {
		return nil, err
	}
	defer sick.stop()
	alarms, err := h.alarmsIn(ctx, sick, 1)
	return []row{
		silence("`why`, idle workers in a rotating list", fmt.Sprint(runs, " runs"), falseAlarms),
		control("a Go program with one leaked task", dump.TaskLeak, alarms),
	}, err
}

func (h *harness) deadlockControl(ctx context.Context) (row, error) {
	t, err := h.startTarget(ctx, "tangle", 0, clients)
	if err != nil {
		return row{}, err
	}
	defer t.stop()
	alarms, err := h.alarmsIn(ctx, t, 1)
	return control("a Go program with a deadlock", dump.Deadlock, alarms), err
}

// poolControl uses up the shop's connections for good.
func (h *harness) poolControl(ctx context.Context, s *shop) (row, error) {
	ctx, cancel := context.WithCancel(ctx)
	var orders sync.WaitGroup
	defer orders.Wait()
	defer cancel()
	for range clients {
		orders.Go(func() { _ = s.order(ctx, lockedItem) }) // It ends only by being cancelled.
	}
	// The first run gives the orders the time to arrive.
	if _, err := h.why(ctx, s.target); err != nil {
		return row{}, err
	}
	alarms, err := h.alarmsIn(ctx, s.target, 1)
	return control("Spring Boot, with all connections on a locked row", dump.PoolExhausted, alarms), err
}
