//go:build linux && (amd64 || arm64)

package target

import (
	"context"
	"errors"
	"fmt"

	"github.com/vtdiag/vtdiag/internal/proc"
	"github.com/vtdiag/vtdiag/internal/watch/pace"
)

// Retried is like [Process], but outlasts a failure to open or read the process: it tells
// of that once for each program, and keeps trying.
func Retried(pid int, retry Retry) Subject {
	return Subject{Visit: func(ctx context.Context, v Visitor) error {
		r := retrier{Retry: retry, visitor: v, pid: pid}
		return processError(pid, r.visitProcess(ctx))
	}}
}

type retrier struct {
	Retry
	visitor Visitor
	pid     int
	// started is when the process did, or zero until that is known.
	started uint64
	hasTold bool
}

// visitProcess retries a process that cannot be opened, as after its exec of a setuid program.
func (r *retrier) visitProcess(ctx context.Context) error {
	for !r.isGone() {
		k, err := openPastExec(ctx, r.pid, proc.Open)
		if err == nil {
			err = follow(ctx, k, func(k *proc.Process) error { return r.visitProgram(ctx, k) })
		}
		switch {
		case err == nil, errors.Is(err, proc.ErrExited):
			return nil
		case r.givesUpOn(err):
			return err
		case !r.backOff(ctx, err):
			return nil
		}
	}
	return nil
}

// visitProgram retries a program that cannot be read, until it ends.
func (r *retrier) visitProgram(ctx context.Context, k *proc.Process) error {
	r.hasTold = false
	for isNew := true; ; isNew = false {
		p, err := await(ctx, k, isNew)
		if err == nil {
			r.Report(nil)
			err = r.visitor.Use(ctx, p)
		}
		if ended := k.Check(); hasEnded(ended) {
			return ended
		}
		if err == nil || r.givesUpOn(err) {
			return err
		}
		if !r.backOff(ctx, err) {
			return nil
		}
	}
}

func (r *retrier) givesUpOn(err error) bool {
	return !r.AnyRuntime && errors.Is(err, ErrUnknownRuntime)
}

// backOff reports a failure, and waits for the next attempt. It returns false if ctx is done.
func (r *retrier) backOff(ctx context.Context, err error) bool {
	if ctx.Err() != nil {
		return false
	}
	r.Report(err)
	if !r.hasTold {
		r.hasTold = true
		r.visitor.Tell(fmt.Sprintf("cannot read process %d: %v", r.pid, err))
	}
	return pace.Sleep(ctx, rescanEvery)
}

// isGone reports whether the process is known to have ended, even if another now has its pid.
func (r *retrier) isGone() bool {
	outside, err := proc.LookFromOutside(r.pid)
	if err != nil {
		return errors.Is(err, proc.ErrExited)
	}
	if r.started == 0 {
		r.started = outside.Started
	}
	return outside.Started != r.started
}
