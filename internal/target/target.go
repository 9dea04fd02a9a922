// Package target finds and opens processes, and picks the reader for their runtime.
// It is the one place that knows which platforms can read another process.
package target

import (
	"context"
	"errors"
	"fmt"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/snapshot"
	"github.com/vtdiag/vtdiag/internal/watch/poll"
)

// ErrUnknownRuntime means that a process runs a program for which there is no reader.
var ErrUnknownRuntime = errors.New("not a Go program or a JVM")

// A Program is what a process runs, open for reading.
type Program interface {
	poll.Program
	// Dump lists the mounted tasks, or all tasks with their waits.
	Dump(ctx context.Context, all bool) (*dump.Dump, error)
	// Look lists all tasks, and marks their waits so that a later look can tell which have lasted.
	Look(ctx context.Context) (*snapshot.Look, error)
	// Explain adds to d, the dump of the latest look, the pools that its tasks wait for, and the holders of those
	// and of locks. It names only holders that agree with a second read.
	Explain(ctx context.Context, d *dump.Dump) error
}

// A Listing describes a process.
type Listing struct {
	dump.Process
	// Command holds its arguments, the program's name first.
	Command []string
	Threads int
	// Err says why it cannot be read, or is nil. With an error, its runtime is unknown.
	Err error
}

// A Census is what a [Survey] has found.
type Census struct {
	// Readable is in order of pid.
	Readable []Listing
	// Unreadable has, in order of pid, those that fail for another cause than permission, such as an old release.
	Unreadable []Listing
	// Denied counts the processes that permissions hide.
	Denied int
	// Hung has the pids of those that a look did not come back from.
	Hung []int
}

// A Retry says how [Retried] treats a process that cannot be read.
type Retry struct {
	// AnyRuntime keeps it trying while the process runs a program for which there is no reader.
	AnyRuntime bool
	// Report is given the error of each attempt that fails, and nil when one has opened the program.
	Report func(error)
}

// Check says why process pid cannot be read, unless it can.
func Check(pid int) error { return With(pid, func(Program) error { return nil }) }

func processError(pid int, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("process %d: %w", pid, err)
}
