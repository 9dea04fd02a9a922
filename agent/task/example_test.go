package task_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/vtdiag/vtdiag/agent/task"
)

func say(text string) func(context.Context) error {
	return func(context.Context) error {
		fmt.Println(text)
		return nil
	}
}

func ExampleRun() {
	err := task.Run(context.Background(), "page", func(_ context.Context, g *task.Group) error {
		g.Go("details", func(context.Context) error { return errors.New("details are down") })
		g.Go("balances", func(ctx context.Context) error {
			<-ctx.Done()
			fmt.Println("balances cancelled:", context.Cause(ctx))
			return ctx.Err()
		})
		return nil
	})
	fmt.Println(err)
	// Output:
	// balances cancelled: details are down
	// details are down
}

func ExampleFirst() {
	down := func(context.Context) (string, error) { return "", errors.New("down") }
	up := func(context.Context) (string, error) { return "from the replica", nil }
	fmt.Println(task.First(context.Background(), "read", down, up))
	// Output: from the replica <nil>
}

func ExampleSupervisor() {
	background := task.NewSupervisor("background", nil)
	request, done := context.WithCancel(context.Background())
	_ = background.Go(request, "audit", say("audited"))
	done() // the task goes on
	fmt.Println(background.Shutdown(context.Background()))
	// Output:
	// audited
	// <nil>
}

// Go waits for a slot.
func ExampleLimiter_block() {
	_ = task.Run(context.Background(), "batch", func(_ context.Context, g *task.Group) error {
		g.Go("job", say("first"))
		g.Go("job", say("second"))
		return nil
	}, task.Limit(task.NewLimiter("disk", 1)))
	// Output:
	// first
	// second
}

// whileFull runs body in a group whose only slot is taken.
func whileFull(body func(context.Context, *task.Group) error) error {
	return task.Run(context.Background(), "batch", func(ctx context.Context, g *task.Group) error {
		release := make(chan struct{})
		defer close(release)
		g.Go("job", func(context.Context) error {
			<-release
			return nil
		})
		return body(ctx, g)
	}, task.Limit(task.NewLimiter("disk", 1)))
}

// To reject, return the error of TryGo.
func ExampleLimiter_reject() {
	fmt.Println(whileFull(func(_ context.Context, g *task.Group) error {
		return g.TryGo("job", say("ran"))
	}))
	// Output: task: no free slot
}

// To discard, ignore it. The submit is still counted as failed.
func ExampleLimiter_discard() {
	fmt.Println(whileFull(func(_ context.Context, g *task.Group) error {
		_ = g.TryGo("job", say("ran"))
		return nil
	}))
	// Output: <nil>
}

// To slow the producer down, let it do the work itself.
func ExampleLimiter_callerRuns() {
	_ = whileFull(func(ctx context.Context, g *task.Group) error {
		job := say("ran on the caller's goroutine")
		if err := g.TryGo("job", job); !errors.Is(err, task.ErrLimit) {
			return err
		}
		return task.Do(ctx, "job", job)
	})
	// Output: ran on the caller's goroutine
}
