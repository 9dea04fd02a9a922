//go:build linux

package jvm

import (
	"context"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/jvm/hotspot"
	"github.com/vtdiag/vtdiag/internal/watch/poll"
)

// A platform thread that runs Java code, and is no carrier, is a task of its own. It is read
// as a carrier is (mounted.go, running.go), but its stack goes down to the start of the thread.

// platformThreads returns those that are tasks.
func (r *reader) platformThreads() (found []carrier) {
	if !r.hasLibrary() {
		return nil
	}
	threads, selves := r.readThreads(r.Threads(nil))
	for i, t := range threads {
		if t.HasFrames && !selves[i].IsNull() && !hasClass(selves[i], workerClass) && r.taskOn(t).IsNull() {
			c := r.carrierOf(t, selves[i])
			c.isTask = true
			found = append(found, c)
		}
	}
	return found
}

// listPlatformThreads adds them to the reader's listing, and returns the highest of their ids.
func (r *reader) listPlatformThreads(ctx context.Context) (maxID uint64, err error) {
	var threads []carrier
	if err := r.steadily(ctx, func() { threads = r.platformThreads() }); err != nil {
		return 0, err
	}
	blockers, deadline := r.kernel.Blockers(), time.Now().Add(samplingTime)
	for _, c := range threads {
		seen, err := r.settle(ctx, c, blockers, deadline)
		if err != nil {
			return 0, err
		}
		if seen.Verdict == poll.Idle {
			continue
		}
		task := &seen.Task
		r.listing.roster.add(task.ID, task.Name, groupKey{
			kind: dump.PlatformThread, trace: seen.trace, state: task.State, container: task.Container, note: task.StackNote,
			wait: r.listing.admit(&seen.wait, seen.witness(c), false),
		})
		maxID = max(maxID, task.ID)
	}
	return maxID, ctx.Err()
}

// stateOfPlatform returns the name of a platform thread's java.lang.Thread.State, which is kept as JVMTI's flags.
func stateOfPlatform(thread hotspot.Object) string {
	const waitsIndefinitely, waitsWithTimeout = 0x10, 0x20
	switch status := statusOf(thread); {
	case status&blockedOnMonitor != 0:
		return "BLOCKED"
	case status&waitsIndefinitely != 0:
		return "WAITING"
	case status&waitsWithTimeout != 0:
		return "TIMED_WAITING"
	default:
		return runnable
	}
}

const blockedOnMonitor = 0x400

func statusOf(thread hotspot.Object) int {
	holder := thread.Follow("holder")
	return holder.Int(holder.Field("threadStatus"))
}
