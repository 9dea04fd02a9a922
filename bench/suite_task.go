package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/vtdiag/vtdiag/agent/task"
	"github.com/vtdiag/vtdiag/events"
)

func init() { suites["task"] = taskSuite }

// taskSuite measures package task beside what people write in its place.
func taskSuite(ctx context.Context, h *harness) ([]row, error) {
	var rows []row
	for _, size := range []int{1000, 4} {
		more, err := h.spawnRows(ctx, size)
		if err != nil {
			return nil, err
		}
		rows = append(rows, more...)
	}
	more, err := h.crowdRows(ctx)
	return append(rows, more...), err
}

// compare returns the median time of each operation. They take turns, so that
// the machine's drift affects all alike.
func compare(rounds int, ops ...func() error) ([]time.Duration, error) {
	times := make([][]time.Duration, len(ops))
	for range rounds {
		for i, op := range ops {
			runtime.GC()
			s, err := timed(op)()
			if err != nil {
				return nil, err
			}
			times[i] = append(times[i], s.wall)
		}
	}
	medians := make([]time.Duration, len(ops))
	for i := range times {
		slices.Sort(times[i])
		medians[i] = times[i][rounds/2]
	}
	return medians, nil
}

// spawnRows measures empty tasks in groups of the given size.
func (h *harness) spawnRows(ctx context.Context, size int) ([]row, error) {
	groups := max(h.scaled(200_000)/size, 1)
	spawning := func(spawn spawner) func() error {
		return repeat(groups, func() error { return spawn(ctx, size, nothing) })
	}
	var received int
	var dropped uint64
	var listened time.Duration
	subscribed := func() error {
		start, sub := time.Now(), events.Subscribe(events.Filter{}, task.Stream())
		stop := drain(sub)
		err := spawning(spawnTasks)()
		received += stop()
		dropped, listened = dropped+sub.Dropped(), listened+time.Since(start)
		return err
	}
	t, err := compare(3*h.runs, spawning(spawnBare), spawning(spawnTasks), subscribed,
		spawning(errgroupWith(plain)), spawning(errgroupWith(instrumented)), spawning(errgroupWith(spanned)))
	if err != nil {
		return nil, err
	}
	each := func(i int) float64 { return float64(t[i]) / float64(groups*size) }
	perSecond := float64(received) / listened.Seconds() / 1e6
	return []row{
		{
			measure: fmt.Sprintf("a task, in groups of %d", size),
			vtdiag:  fmt.Sprintf("%.0f ns (%.2f× the %.0f ns of `go`)", each(1), each(1)/each(0), each(0)),
			peer: fmt.Sprintf("errgroup: %.0f ns; with labels and metrics: %.0f ns; with a span: %.0f ns",
				each(3), each(4), each(5)),
			target: "≤ 2.1×", met: each(1) <= 2.1*each(0),
		},
		atMost(fmt.Sprintf("added by a subscriber, in groups of %d", size), 100*(each(2)/each(1)-1), 15, "%"),
		{
			measure: fmt.Sprintf("events dropped, in groups of %d", size),
			vtdiag:  fmt.Sprintf("%d at %.1f million a second", dropped, perSecond),
			target:  "0 at ≥ 1 million", met: dropped == 0 && perSecond >= 1,
		},
	}, nil
}

// crowdRows measures a million tasks at once.
func (h *harness) crowdRows(ctx context.Context) ([]row, error) {
	n := h.scaled(1_000_000)
	sleeping := func(spawn spawner) func() error {
		return func() error {
			return spawn(ctx, n, func(context.Context) error {
				time.Sleep(time.Second)
				return nil
			})
		}
	}
	// The first crowd also pays for the runtime's goroutines, which later ones reuse.
	if _, err := parkedBytes(ctx, spawnBare, n); err != nil {
		return nil, err
	}
	bare, errBare := parkedBytes(ctx, spawnBare, n)
	ours, errOurs := parkedBytes(ctx, spawnTasks, n)
	t, err := compare(h.runs, sleeping(spawnBare), sleeping(spawnTasks))
	if err := errors.Join(errBare, errOurs, err); err != nil {
		return nil, err
	}
	return []row{
		atMost("added to a parked goroutine", ours-bare, 150, "bytes"),
		within(fmt.Sprintf("%d tasks that sleep 1 s", n), t[1], "of `go`", t[0], 1.25),
	}, nil
}

// parkedBytes returns the heap and stack in use for each of n goroutines, while all are parked.
func parkedBytes(ctx context.Context, spawn spawner, n int) (float64, error) {
	var parked sync.WaitGroup
	parked.Add(n)
	release := make(chan struct{})
	var stats runtime.MemStats
	go func() {
		defer close(release)
		parked.Wait()
		runtime.GC()
		runtime.ReadMemStats(&stats)
	}()
	err := spawn(ctx, n, func(context.Context) error {
		parked.Done()
		<-release
		return nil
	})
	return float64(stats.HeapAlloc+stats.StackInuse) / float64(n), err
}
