//go:build agent && go1.27

package main

import (
	"context"
	"runtime"
	"time"

	"github.com/vtdiag/vtdiag/agent/task"
)

func init() {
	scenarios["tasks"] = tasks
	scenarios["deadlock"] = deadlock
	scenarios["saturated"] = saturated
	scenarios["panic"] = panicInTask
}

func calling(f func()) func(context.Context) error {
	return func(context.Context) error {
		f()
		return nil
	}
}

func inGroup(ctx context.Context, name string, body func(context.Context, *task.Group), opts ...task.Option) {
	check(task.Run(ctx, name, func(ctx context.Context, g *task.Group) error {
		body(ctx, g)
		return nil
	}, opts...))
}

// tasks has three groups "request", each with a task "fetch" that is pinned in a
// call of Do named "query", and two tasks "wait"; and under a supervisor a task
// "audit" whose stack has grown, and which has started a plain goroutine that is pinned.
func tasks() {
	ctx := context.Background()
	spawn(3, func() {
		inGroup(ctx, "request", func(_ context.Context, g *task.Group) {
			g.Go("fetch", func(ctx context.Context) error { return task.Do(ctx, "query", calling(readEmptyPipe)) })
			g.Go("wait", calling(park))
			g.Go("wait", calling(park))
		})
	})
	check(task.NewSupervisor("background", nil).Go(ctx, "audit", calling(func() {
		go readEmptyPipe()
		runtime.KeepAlive(allStacks())
		growAndPark(1000)
	})))
	await(4, "syscall", "readEmptyPipe")
	await(7, "chan receive", "park")
	ready()
}

func growAndPark(depth int) {
	if depth == 0 {
		park()
	}
	growAndPark(depth - 1)
}

// deadlock KIND has a limiter "db" of two slots whose holders wait for a third,
// in their own group or, if KIND is "nested", through a child in another.
func deadlock() {
	limit, full := task.Limit(task.NewLimiter("db", 2)), make(chan struct{})
	go inGroup(context.Background(), "walk", func(_ context.Context, g *task.Group) {
		for range 2 {
			g.Go("visit", func(ctx context.Context) error {
				<-full
				if arg(1) != "nested" {
					g.Go("visit", calling(park))
				}
				inGroup(ctx, "inner", func(_ context.Context, g *task.Group) {
					g.Go("child", func(ctx context.Context) error { return task.Do(ctx, "query", calling(park), limit) })
				})
				return nil
			})
		}
		close(full)
	}, limit)
	await(2, "select", "wait")
	ready()
}

// saturated has a full limiter whose waiters hold slots of another: no deadlock.
func saturated() {
	inner := task.Limit(task.NewLimiter("inner", 2))
	go inGroup(context.Background(), "pipeline", func(_ context.Context, g *task.Group) {
		for range 5 {
			g.Go("stage", func(ctx context.Context) error { return task.Do(ctx, "query", calling(park), inner) })
		}
	}, task.Limit(task.NewLimiter("outer", 5)))
	await(3, "select", "wait")
	ready()
}

func panicInTask() {
	ready()
	inGroup(context.Background(), "group", func(_ context.Context, g *task.Group) {
		g.Go("doomed", calling(func() {
			time.Sleep(time.Millisecond)
			panic("oops")
		}))
	})
}
