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
	return Subject{Visit: func(ctx context.Context, v Visitor) error {
		first, err := openPastExec(ctx, pid, proc.Open)
		if err == nil {
			err = follow(ctx, first, func(k *proc.Process) error { return visitProgram(ctx, v, k, k != first) })
		}
		if ctx.Err() != nil {
			return nil
		}
		return processError(pid, err)
	}}
}

// visitProgram shows k's program to the visitor. isNew says that it has replaced another.
func visitProgram(ctx context.Context, v Visitor, k *proc.Process, isNew bool) error {
	p, err := await(ctx, k, isNew)
	switch {
	case errors.Is(err, ErrUnknownRuntime) && isNew:
		v.Tell(fmt.Sprintf("process %d now runs %s, which vtdiag cannot read; the watch ends", k.PID, k.Executable()))
		return nil
	case err != nil:
		return err
	default:
		return v.Use(ctx, p)
	}
}

// follow calls use for each program that k's process runs, for as long as use
// reports that its program has ended. The exit of the process is no error. It closes k.
func follow(ctx context.Context, k *proc.Process, use func(*proc.Process) error) error {
	for {
		err := use(k)
		var next *proc.Process
		if hasEnded(err) {
			next, err = openPastExec(ctx, k.PID, func(int) (*proc.Process, error) { return k.Reopen() })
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

// openPastExec calls open until the process is not between two programs, in which it can look dead.
func openPastExec(ctx context.Context, pid int, open func(pid int) (*proc.Process, error)) (*proc.Process, error) {
	deadline := time.Now().Add(startupTime)
	for {
		k, err := open(pid)
		if !hasEnded(err) || (errors.Is(err, proc.ErrExited) && hasExited(pid)) {
			return k, err
		}
		if time.Now().After(deadline) || !pace.Sleep(ctx, firstRetry) {
			return nil, err
		}
	}
}

func hasExited(pid int) bool {
	_, err := proc.LookFromOutside(pid)
	return errors.Is(err, proc.ErrExited)
}

// openUnlessEnded is [open], but fails with [proc.ErrReplaced] if k's program has ended, since any
// other error is then only a result of that. Whether the process has exited shows when it is opened again.
func openUnlessEnded(k *proc.Process) (Program, error) {
	// For a moment during an exec, reads reach the new program while the old one's memory still seems alive.
	before := proc.Fingerprint(k.PID)
	p, err := open(k)
	if err != nil && (hasEnded(err) || hasEnded(k.Check()) || proc.Fingerprint(k.PID) != before) {
		return nil, proc.ErrReplaced
	}
	return p, err
}

// await opens k's program, and waits for one whose runtime is still starting.
// If the program is new, one that is not recognised may be starting too.
func await(ctx context.Context, k *proc.Process, isNew bool) (Program, error) {
	const slowStart = 30 * time.Second // of a JVM that touches all of a large heap
	start := time.Now()
	isNew = isNew || len(k.Command()) == 0 // A program has no arguments until exec has loaded it.
	for pause := firstRetry; ; pause = min(2*pause, lastRetry) {
		p, err := openUnlessEnded(k)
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
		if time.Since(start) >= allowed {
			return p, err
		}
		if !pace.Sleep(ctx, pause) {
			return nil, context.Cause(ctx)
		}
	}
}
