// Package pin turns a source's snapshots into pinned events, and into the
// findings that take time to show.
package pin

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
)

// A Source is a program that a [Tracker] can poll. Poll is called often and must
// be cheap; the rest is asked only about tasks that hold still. Only one
// goroutine uses a Source.
type Source interface {
	Poll(ctx context.Context) (Snapshot, error)
	// Busy returns how long the task's carrier has run or waited for a CPU, in
	// all, or zero if that is unknown.
	Busy(Hold) time.Duration
	// Inspect describes the tasks of holds. A task that has moved on is left
	// zero, and one that is part of the runtime is not Mounted.
	Inspect(ctx context.Context, holds []Hold) ([]dump.Task, error)
	// Summary counts threads as of the last Poll, with each hold as running.
	Summary() dump.Summary
}

// A Snapshot lists the tasks that hold a carrier and may be blocked.
type Snapshot struct {
	// Holds is valid until the next Poll.
	Holds []Hold
	// Rest is the least time that the source needs until the next Poll.
	Rest time.Duration
}

// A Hold is a task on its carrier. One pin is a Hold that does not change.
type Hold struct {
	Task uint64
	// Carrier means something only to the source.
	Carrier uint64
	// Call changes whenever the task makes progress, as far as the source can
	// tell. That is what tells one long pin from many short ones.
	Call [4]uint64
}

// IsAgent reports whether a task is in vtdiag's agent, or was started by it.
func IsAgent(stack events.Stack, creator events.Frame) bool {
	own := func(f events.Frame) bool {
		name, ok := strings.CutPrefix(f.Function, "github.com/vtdiag/vtdiag/")
		pkg, _, _ := strings.Cut(name, ".")
		return ok && (pkg == "agent" || (strings.HasPrefix(pkg, "internal/") && pkg != "internal/demo"))
	}
	return own(creator) || slices.ContainsFunc(stack, own)
}
