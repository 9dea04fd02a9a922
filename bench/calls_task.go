package main

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"runtime"
	"slices"

	"github.com/vtdiag/vtdiag/agent/task"
	"github.com/vtdiag/vtdiag/events"
)

func nothing(context.Context) error { return nil }

var taskCalls = []call{
	{"`task.Do`", 10_000, func(ctx context.Context, n int) func() error {
		return repeat(n, func() error { return task.Do(ctx, taskName, nothing) })
	}},
	{"`task.Run`, nested", 1000, func(ctx context.Context, n int) func() error {
		return func() error { return nest(ctx, n) }
	}},
	{"`Group.Go` behind a limiter", 10_000, func(ctx context.Context, n int) func() error {
		limit := task.Limit(task.NewLimiter("slots", 8))
		return func() error {
			return task.Run(ctx, "group", func(_ context.Context, g *task.Group) error {
				for range n {
					g.Go(taskName, nothing)
				}
				return nil
			}, limit)
		}
	}},
	{"`task.Do`, all waiting for one slot", 10_000, func(ctx context.Context, n int) func() error {
		limit := task.Limit(task.NewLimiter("slot", 1))
		yield := func(ctx context.Context) error {
			runtime.Gosched()
			return ctx.Err()
		}
		return func() error {
			return spawnTasks(ctx, n, func(ctx context.Context) error { return task.Do(ctx, taskName, yield, limit) })
		}
	}},
	{"`Group.TryGo`, refused, with a subscriber", 10_000, refusals},
	{"`task.Quorum` of half", 10_000, func(ctx context.Context, n int) func() error {
		fs := slices.Repeat([]func(context.Context) (int, error){func(context.Context) (int, error) { return 1, nil }}, n)
		return func() error {
			_, err := task.Quorum(ctx, taskName, (n+1)/2, fs...)
			return err
		}
	}},
	{"`task.First`, where all but one fail", 10_000, func(ctx context.Context, n int) func() error {
		fs := slices.Repeat([]func(context.Context) (int, error){func(context.Context) (int, error) { return 0, io.EOF }}, n)
		fs[n-1] = func(context.Context) (int, error) { return 1, nil }
		return func() error {
			_, err := task.First(ctx, taskName, fs...)
			return err
		}
	}},
	{"`Supervisor.Go` behind a limiter, and `Shutdown`", 10_000, func(ctx context.Context, n int) func() error {
		return func() error {
			s := task.NewSupervisor("background", nil, task.Limit(task.NewLimiter("slots", 1000)))
			return errors.Join(repeat(n, func() error { return s.Go(ctx, taskName, nothing) })(), s.Shutdown(ctx))
		}
	}},
	{"`task.LogHandler`, as JSON", 10_000, func(ctx context.Context, n int) func() error {
		logger := slog.New(task.LogHandler(slog.NewJSONHandler(io.Discard, nil)))
		return func() error {
			return task.Do(ctx, taskName, func(ctx context.Context) error {
				for range n {
					logger.InfoContext(ctx, "step")
				}
				return nil
			})
		}
	}},
}

func nest(ctx context.Context, depth int) error {
	if depth == 0 {
		return nil
	}
	return task.Run(ctx, "level", func(ctx context.Context, _ *task.Group) error { return nest(ctx, depth-1) })
}

// refusals is overload that is being shed: each refusal's event has the submitter's stack.
func refusals(ctx context.Context, n int) func() error {
	return func() error {
		defer drain(events.Subscribe(events.Filter{}, task.Stream()))()
		release := make(chan struct{})
		return task.Run(ctx, "group", func(_ context.Context, g *task.Group) error {
			defer close(release)
			g.Go("holder", func(context.Context) error {
				<-release
				return nil
			})
			for range n {
				if g.TryGo(taskName, nothing) == nil {
					return errors.New("a full limiter gave a slot")
				}
			}
			return nil
		}, task.Limit(task.NewLimiter("slot", 1)))
	}
}

// drain receives sub's events until stop, which returns their number.
func drain(sub *events.Subscription) (stop func() int) {
	received := make(chan int)
	go func() {
		n := 0
		for range sub.Events() {
			n++
		}
		received <- n
	}()
	return func() int {
		sub.Close()
		return <-received
	}
}
