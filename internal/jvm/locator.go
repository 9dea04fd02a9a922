//go:build linux

package jvm

import (
	"slices"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/jvm/hotspot"
)

// A locator finds a task again, in any later attempt.
type locator struct {
	id uint64
	// thread is the platform thread that the task was seen on. If it is zero, the task is the
	// member of a set that has a hash.
	thread hotspot.ThreadAddr
	set    *set
	hash   int
}

// A place is a task within one attempt.
type place struct {
	// task is its java.lang.Thread, or null if it was not found.
	task hotspot.Object
	// thread is nil unless it was found on a platform thread.
	thread *hotspot.Thread
}

// find returns a task that is still where its locator says. That it has gone is no fault.
func (r *reader) find(l locator) place {
	if !r.OK() {
		return place{task: r.Object(0)}
	}
	found := place{task: r.Object(0)}
	if l.thread == 0 {
		for _, member := range r.membersWith(r.follow(&l.set.route), l.hash) {
			if r.idOf(member) == l.id {
				found.task = member
			}
		}
	} else if t := r.Thread(l.thread); r.idOf(r.currentOn(t)) == l.id {
		found = place{r.currentOn(t), &t}
	}
	if r.TakeFault() != nil {
		return place{task: r.Object(0)}
	}
	return found
}

// currentOn returns the task that is mounted on a platform thread, or else that thread's own java.lang.Thread.
func (r *reader) currentOn(t hotspot.Thread) hotspot.Object {
	if task := r.taskOn(t); !task.IsNull() {
		return task
	}
	return r.selfOf(t)
}

// isUnmounted reports whether all frames of a task are in the heap.
func (r *reader) isUnmounted(at place) bool {
	return at.task.Class == r.jdk.virtualThread && r.jdk.stateOf(at.task).place == inHeap
}

// callsOf returns a task's calls of the functions that are wanted, or none if it runs Java code.
func (r *reader) callsOf(at place, isWanted func(function string) bool) []hotspot.Call {
	switch {
	case at.thread != nil && at.thread.Anchor.SP != 0:
		return r.AnchoredCalls(*at.thread, r.framesOf(at.task), isWanted)
	case r.isUnmounted(at):
		return r.UnmountedCalls(r.framesOf(at.task), isWanted)
	default:
		return nil
	}
}

// stillAt returns a task if it still has this stack, and else none.
func (r *reader) stillAt(at place, stack events.Stack) place {
	var trace *hotspot.Trace
	switch {
	case !r.OK():
		return place{task: r.Object(0)}
	case at.thread != nil && at.thread.Anchor.SP != 0:
		trace = r.AnchoredTrace(*at.thread, r.framesOf(at.task))
	case r.isUnmounted(at):
		trace = r.UnmountedTrace(r.framesOf(at.task), false)
	}
	isSameLine := func(a, b events.Frame) bool { return a.Function == b.Function && a.Line == b.Line }
	if r.TakeFault() != nil || trace == nil || !slices.EqualFunc(trace.Stack, stack, isSameLine) {
		return place{task: r.Object(0)}
	}
	return at
}

// blockerOfMost returns the blocker that some tasks, which had one in common, have now. It is null unless
// all that still have one agree, and they are two, or the only one.
func (r *reader) blockerOfMost(tasks []place) hotspot.Object {
	agreed, votes := r.Object(0), 0
	for _, at := range tasks {
		blocker := r.Object(at.task.RefAt(r.jdk.parkBlocker))
		if blocker.IsNull() {
			continue
		}
		if votes > 0 && r.Latest(blocker.Ref) != r.Latest(agreed.Ref) {
			return r.Object(0)
		}
		agreed, votes = blocker, votes+1
	}
	if votes < min(len(tasks), 2) {
		return r.Object(0)
	}
	return agreed
}
