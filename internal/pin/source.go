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
// be cheap; the rest is asked only about tasks that hold still, and about a sample
// of those that wait. Only one goroutine uses a Source.
type Source interface {
	// Sleep returns after d, or soon after ctx is done. A source may know a
	// cheaper way than [Sleep].
	Sleep(ctx context.Context, d time.Duration)
	Poll(ctx context.Context) (Changes, error)
	// Busy returns how long the task's carrier has run or waited for a CPU, in
	// all, or zero if that is unknown.
	Busy(Hold) time.Duration
	// Inspect describes the tasks of holds. A task that has moved on is left
	// zero, and one that is part of the runtime is not Mounted. For a carrier
	// that turns out to have no task, the State is [events.Idle].
	Inspect(ctx context.Context, holds []Hold) ([]dump.Task, error)
	// Review returns a dump without tasks, which the caller may change. Its Summary
	// counts threads as of the last Poll, with each hold as running. Its Findings
	// are those that neither pins nor its Pause show. It is called once a second.
	Review(ctx context.Context) *dump.Dump
	// Close releases the source, and publishes what it has held back.
	Close()
}

// Changes are the difference between two snapshots of the tasks that hold a
// carrier, so that a poll costs nothing for those that stay as they are. The
// slices are valid until the next Poll.
type Changes struct {
	Ended, Began []Hold
	// Carriers counts the threads that can carry a task now, and Running those of
	// them that run a task for which there is no Hold. If Carriers is zero, the
	// time of the carriers is not counted.
	Carriers, Running int
	// Rest is the least time that the source needs until the next Poll.
	Rest time.Duration
}

// Compare returns the changes between two whole snapshots.
func Compare(before, after map[Hold]dump.Task) Changes {
	missing := func(from, in map[Hold]dump.Task) (holds []Hold) {
		for hold := range from {
			if _, ok := in[hold]; !ok {
				holds = append(holds, hold)
			}
		}
		return holds
	}
	return Changes{Ended: missing(before, after), Began: missing(after, before)}
}

// A Hold is a task on its carrier. One pin is a Hold that does not change.
type Hold struct {
	Task uint64
	// Carrier means something only to the source.
	Carrier uint64
	// Call changes whenever the task makes progress, as far as the source can
	// tell. That is what tells one long pin from many short ones.
	Call [4]uint64
	// Waits says that the task may be blocked. It is false for one that plainly runs.
	Waits bool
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

// Sleep reports whether d passed before ctx was done.
func Sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
		return false
	case <-timer.C:
		return true
	}
}

// Await returns once done, which it asks each millisecond, is true, or ctx is done.
func Await(ctx context.Context, done func() bool) {
	for !done() {
		if !Sleep(ctx, time.Millisecond) {
			return
		}
	}
}
