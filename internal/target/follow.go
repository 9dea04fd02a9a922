//go:build linux && (amd64 || arm64)

package target

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/vtdiag/vtdiag/internal/golang/gobinary"
	"github.com/vtdiag/vtdiag/internal/jvm"
	"github.com/vtdiag/vtdiag/internal/proc"
	"github.com/vtdiag/vtdiag/internal/watch/pace"
)

const (
	// startupTime is how long a new program is given to show its runtime. The
	// loader has to relocate a PIE before its tables can be recognised.
	startupTime = time.Second
	firstRetry  = 2 * time.Millisecond
	lastRetry   = 50 * time.Millisecond
)

// Process is process pid until it exits, through each exec. It fails if the process
// does not run a program that can be read.
func Process(pid int) Subject {
	return followed(pid, func(ctx context.Context, v Visitor, k *proc.Process, isFirst bool) error {
		p, err := await(ctx, k, !isFirst)
		switch {
		case errors.Is(err, ErrUnknownRuntime) && !isFirst:
			v.Tell(fmt.Sprintf("process %d now runs %s, which vtdiag cannot read; the watch ends", pid, k.Executable()))
			return nil
		case err != nil:
			return err
		default:
			return v.Use(ctx, p)
		}
	})
}

// followed is the subject that calls visit for each program that process pid runs.
func followed(pid int, visit func(ctx context.Context, v Visitor, k *proc.Process, isFirst bool) error) Subject {
	return Subject{Visit: func(ctx context.Context, v Visitor) error {
		first, err := proc.Open(pid)
		if err == nil {
			err = follow(ctx, first, func(k *proc.Process) error { return visit(ctx, v, k, k == first) })
		}
		return processError(pid, err)
	}}
}

// follow calls use for each program that k's process runs, for as long as use
// reports that its program has ended. The exit of the process is no error. It closes k.
func follow(ctx context.Context, k *proc.Process, use func(*proc.Process) error) error {
	for {
		err := use(k)
		var next *proc.Process
		if hasEnded(err) {
			next, err = successor(ctx, k)
		}
		k.Close()
		k = next
		if k == nil {
			if errors.Is(err, proc.ErrExited) || ctx.Err() != nil {
				return nil
			}
			return err
		}
	}
}

// hasEnded reports whether err says that a program has ended, by an exit or an exec.
func hasEnded(err error) bool {
	return errors.Is(err, proc.ErrReplaced) || errors.Is(err, proc.ErrExited)
}

// successor opens the program that replaces k's. When a thread other than the
// first calls exec, the process looks dead until the others have gone.
func successor(ctx context.Context, k *proc.Process) (*proc.Process, error) {
	deadline := time.Now().Add(startupTime)
	for pace.Sleep(ctx, firstRetry) {
		threads, _ := k.Threads()
		next, err := k.Reopen()
		if !errors.Is(err, proc.ErrExited) || threads <= 1 || time.Now().After(deadline) {
			return next, err
		}
	}
	return nil, context.Cause(ctx)
}

// await opens k's program, and waits for one whose runtime is still starting.
// If the program is new, one that is not recognised may be starting too.
func await(ctx context.Context, k *proc.Process, isNew bool) (Program, error) {
	const slowStart = 30 * time.Second // of a JVM that touches all of a large heap
	start := time.Now()
	for pause := firstRetry; ; pause = min(2*pause, lastRetry) {
		p, err := open(k)
		var allowed time.Duration
		switch {
		case errors.Is(err, jvm.ErrStarting):
			allowed = slowStart
			if time.Since(start) < startupTime {
				pause = firstRetry // so that the watch begins before main does
			}
		case errors.Is(err, gobinary.ErrStarting), isNew && errors.Is(err, ErrUnknownRuntime):
			allowed = startupTime
		}
		if time.Since(start) >= allowed || !pace.Sleep(ctx, pause) {
			return p, err
		}
	}
}
