// Package target finds, opens and watches processes, whatever their runtime.
// It is the one place that knows which platforms can read another process.
package target

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/pin"
	"github.com/vtdiag/vtdiag/internal/traceback"
)

// A Program is what a process runs, open for reading.
type Program interface {
	Info() dump.Process
	Dump(ctx context.Context, all bool) (*dump.Dump, error)
	// Source returns a source that lasts until ctx is done. In a pool, it must not
	// hold up others if the program hangs.
	Source(ctx context.Context, opts pin.Options) pin.Source
}

// A Listing describes a process that can be read.
type Listing struct {
	dump.Process
	// Command holds its arguments, the program's name first.
	Command []string
	Threads int
}

// A Census is what a [Survey] has found.
type Census struct {
	// Readable is in order of pid.
	Readable []Listing
	// Denied counts the processes that permissions hide.
	Denied int
	// Hung has the pids of those that a look did not come back from.
	Hung []int
}

// Check says why process pid cannot be read, unless it can.
func Check(pid int) error { return With(pid, func(Program) error { return nil }) }

// Dump opens process pid and dumps it.
func Dump(ctx context.Context, pid int, all bool) (d *dump.Dump, err error) {
	err = With(pid, func(p Program) error {
		d, err = p.Dump(ctx, all)
		return err
	})
	return d, err
}

// WatchSelf tracks the pins of the calling process until ctx is done. Where its
// memory cannot be read it says so, and polls tracebacks.
func WatchSelf(ctx context.Context, opts pin.Options) error {
	err := With(os.Getpid(), func(p Program) error { return Track(ctx, p, opts) })
	if err == nil {
		return nil
	}
	opts.Tell(fmt.Sprintf("the agent cannot read its own memory (%v), so %s", errors.Unwrap(err), traceback.Limits))
	self := dump.Process{PID: os.Getpid(), Runtime: dump.Go, RuntimeVersion: runtime.Version()}
	return pin.NewTracker(new(traceback.Self), self, opts).Run(ctx)
}

// Track tracks the pins of p until it ends or ctx is done.
func Track(ctx context.Context, p Program, opts pin.Options) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	opts = opts.WithDefaults()
	return pin.NewTracker(p.Source(ctx, opts), p.Info(), opts).Run(ctx)
}

func processError(pid int, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("process %d: %w", pid, err)
}
