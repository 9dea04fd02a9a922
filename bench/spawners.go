package main

import (
	"context"
	"runtime/pprof"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"golang.org/x/sync/errgroup"

	"github.com/vtdiag/vtdiag/agent/task"
)

// A spawner runs work on n goroutines, and waits for them.
type spawner func(ctx context.Context, n int, work func(context.Context) error) error

const taskName = "work"

func spawnBare(ctx context.Context, n int, work func(context.Context) error) error {
	var wg sync.WaitGroup
	for range n {
		wg.Add(1)
		go func() { //nolint:modernize // the baseline is a bare go statement
			defer wg.Done()
			_ = work(ctx) // A WaitGroup has no place for the error.
		}()
	}
	wg.Wait()
	return nil
}

func spawnTasks(ctx context.Context, n int, work func(context.Context) error) error {
	return task.Run(ctx, "group", func(_ context.Context, g *task.Group) error {
		for range n {
			g.Go(taskName, work)
		}
		return nil
	})
}

// errgroupWith returns a spawner whose goroutines call their work through wrap.
func errgroupWith(wrap func(ctx context.Context, work func(context.Context) error) error) spawner {
	return func(ctx context.Context, n int, work func(context.Context) error) error {
		g, ctx := errgroup.WithContext(ctx)
		for range n {
			g.Go(func() error { return wrap(ctx, work) })
		}
		return g.Wait()
	}
}

func plain(ctx context.Context, work func(context.Context) error) error { return work(ctx) }

var (
	started   = prometheus.NewCounterVec(prometheus.CounterOpts{Name: "started_total"}, []string{"task"})
	ended     = prometheus.NewCounterVec(prometheus.CounterOpts{Name: "ended_total"}, []string{"task", "outcome"})
	durations = prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: "duration_seconds"}, []string{"task"})
	tracer    = sdktrace.NewTracerProvider().Tracer("bench")
)

// instrumented gives by hand the label and the metrics that a task has.
func instrumented(ctx context.Context, work func(context.Context) error) (err error) {
	started.WithLabelValues(taskName).Inc()
	start, outcome := time.Now(), "ok"
	pprof.Do(ctx, pprof.Labels("task", taskName), func(ctx context.Context) { err = work(ctx) })
	if err != nil {
		outcome = "error"
	}
	ended.WithLabelValues(taskName, outcome).Inc()
	durations.WithLabelValues(taskName).Observe(time.Since(start).Seconds())
	return err
}

// spanned records a span, and exports it nowhere.
func spanned(ctx context.Context, work func(context.Context) error) error {
	ctx, span := tracer.Start(ctx, taskName)
	defer span.End()
	return work(ctx)
}
