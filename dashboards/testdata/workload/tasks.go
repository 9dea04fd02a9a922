//go:build linux

package main

import (
	"context"
	"errors"
	"time"

	"github.com/vtdiag/vtdiag/agent/task"
)

// Every task that ends, and every wait that ends, takes this long: well inside
// the classic bucket from 0.25 s to 0.5 s.
const span = 300 * time.Millisecond

// startTasks ends tasks with each outcome, each at a rate of its own.
func startTasks(ctx context.Context) {
	after := func(result func() error) func(context.Context) error {
		return func(context.Context) error {
			time.Sleep(span)
			return result()
		}
	}
	repeat(20, func() { _ = task.Do(ctx, "fetch", after(func() error { return nil })) })
	repeat(10, func() { _ = task.Do(ctx, "fail", after(func() error { return errors.New("refused") })) })
	repeat(5, func() {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		_ = task.Do(ctx, "abandon", after(func() error { cancel(); return ctx.Err() }))
	})
	repeat(2, func() {
		defer func() { _ = recover() }()
		_ = task.Do(ctx, "crash", after(func() error { panic("crash") }))
	})
}

// startRefusals fails submits for each reason, each at a rate of its own. Seven
// tasks called "hold" never end: they fill "database" (4 slots, with 3 more
// waiting) and "cache" (1 slot), and half of "spare" (4 slots).
func startRefusals(ctx context.Context) {
	database := task.Limit(task.NewLimiter("database", 4, task.MaxWaiters(3)))
	cache := task.Limit(task.NewLimiter("cache", 1, task.MaxWait(span)))
	hold(ctx, database, 4)
	hold(ctx, cache, 1)
	hold(ctx, task.Limit(task.NewLimiter("spare", 4)), 2)

	nothing := func(context.Context) error { return nil }
	// The first three of these stay in the queue.
	repeat(10, func() { _ = task.Do(ctx, "submit", nothing, database) })
	shedding := task.NewSupervisor("shedding", nil, database)
	repeat(20, func() { _ = shedding.TryGo(ctx, "submit", nothing) })
	repeat(5, func() { _ = task.Do(ctx, "submit", nothing, cache) })
	repeat(2, func() {
		ctx, cancel := context.WithCancel(ctx)
		time.AfterFunc(span*9/10, cancel)
		_ = task.Do(ctx, "submit", nothing, cache)
	})
	closed := task.NewSupervisor("closed", nil)
	check(closed.Shutdown(ctx))
	repeat(15, func() { _ = closed.Go(ctx, "submit", nothing) })
}

// hold takes slots for good.
func hold(ctx context.Context, limit task.Option, slots int) {
	holders := task.NewSupervisor("holders", nil, limit)
	for range slots {
		check(holders.Go(ctx, "hold", func(context.Context) error { select {} }))
	}
}
