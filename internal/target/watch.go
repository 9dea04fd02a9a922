//go:build linux && (amd64 || arm64)

package target

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/vtdiag/vtdiag/internal/gobinary"
	"github.com/vtdiag/vtdiag/internal/jvm"
	"github.com/vtdiag/vtdiag/internal/kernel"
	"github.com/vtdiag/vtdiag/internal/pin"
)

const (
	// startupTime is how long a new program is given to show its runtime. The
	// loader has to relocate a PIE before its tables can be recognised.
	startupTime = time.Second
	firstRetry  = 2 * time.Millisecond
	lastRetry   = 50 * time.Millisecond
)

// Watch tracks the pins of process pid until it exits or ctx is done. It follows
// the process through exec, and fails if it does not run a program that can be read.
func Watch(ctx context.Context, pid int, opts pin.Options) error {
	k, err := kernel.Open(pid)
	if err != nil {
		return processError(pid, err)
	}
	programs := 0
	return processError(pid, follow(ctx, k, func(k *kernel.Process) error {
		programs++
		p, err := await(ctx, k, programs > 1)
		if errors.Is(err, errUnknown) && programs > 1 {
			opts.Tell(fmt.Sprintf("process %d now runs %s, which vtdiag cannot read; the watch ends", pid, k.Executable()))
			return nil
		} else if err != nil {
			return err
		}
		return Track(ctx, p, opts)
	}))
}

// follow calls use for each program that k's process runs, for as long as use
// reports that its program has ended. The exit of the process is no error. It closes k.
func follow(ctx context.Context, k *kernel.Process, use func(*kernel.Process) error) error {
	for {
		err := use(k)
		var next *kernel.Process
		if errors.Is(err, kernel.ErrReplaced) || errors.Is(err, kernel.ErrExited) {
			next, err = successor(ctx, k)
		}
		k.Close()
		if k = next; k == nil {
			if errors.Is(err, kernel.ErrExited) || ctx.Err() != nil {
				return nil
			}
			return err
		}
	}
}

// successor opens the program that replaces k's. When a thread other than the
// first calls exec, the process looks dead until the others have gone.
func successor(ctx context.Context, k *kernel.Process) (*kernel.Process, error) {
	deadline := time.Now().Add(startupTime)
	for pin.Sleep(ctx, firstRetry) {
		threads, _ := k.Threads()
		next, err := k.Reopen()
		if !errors.Is(err, kernel.ErrExited) || threads <= 1 || time.Now().After(deadline) {
			return next, err
		}
	}
	return nil, context.Cause(ctx)
}

// await opens k's program, and waits for one whose runtime is still starting.
// If the program is new, one that is not recognised may be starting too.
func await(ctx context.Context, k *kernel.Process, isNew bool) (Program, error) {
	const slowStart = 30 * time.Second // of a JVM that touches all of a large heap
	start := time.Now()
	for pause := firstRetry; ; pause = min(2*pause, lastRetry) {
		p, err := open(k)
		var patience time.Duration
		switch {
		case errors.Is(err, jvm.ErrStarting):
			patience = slowStart
			if time.Since(start) < startupTime {
				pause = firstRetry // so that the watch begins before main does
			}
		case errors.Is(err, gobinary.ErrStarting), isNew && errors.Is(err, errUnknown):
			patience = startupTime
		}
		if time.Since(start) >= patience || !pin.Sleep(ctx, pause) {
			return p, err
		}
	}
}
