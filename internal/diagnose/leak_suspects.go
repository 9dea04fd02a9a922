package diagnose

import (
	"slices"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
)

// LeakSuspects returns the tasks for which a search of the heap could lead to a finding: those that have stayed
// in a wait which only another task can end. It leaves out those that a cycle of locks explains already,
// and those that are meant to wait for ever, unless they hold what others wait for.
func LeakSuspects(d *dump.Dump) []dump.Group {
	holders, deadlocked := map[uint64]bool{}, map[string]bool{}
	for _, c := range findCauses(stuckQueues(d)) {
		for _, q := range c.queues {
			deadlocked[q.object] = c.isDeadlocked()
			for _, h := range q.holders {
				holders[h.Task] = true
			}
		}
	}
	var suspects []dump.Group
	for _, group := range d.Groups() {
		wait := group.Task.Wait
		if wait == nil || !needsAnotherTask(wait.Kind) || deadlocked[wait.Object] {
			continue
		}
		if d.Interval > 0 && (!wait.Unchanged || wait.Advancing) {
			continue
		}
		if isMeantForEver(&group.Task) {
			group, _ = group.Split(func(id uint64) bool { return holders[id] })
		}
		if len(group.IDs) > 0 {
			suspects = append(suspects, group)
		}
	}
	return suspects
}

// needsAnotherTask reports whether a wait of this kind is on an object in the heap, through which it has to be ended.
func needsAnotherTask(kind dump.WaitKind) bool {
	switch kind {
	case dump.WaitSend, dump.WaitReceive, dump.WaitSelect, dump.WaitGroup, dump.WaitCondition:
		return true
	default:
		return kind.IsForHeld()
	}
}

// isMeantForEver reports whether a task that waits is in one of the idioms for never returning:
// a select without cases, or the wait with which a main function keeps the process alive.
func isMeantForEver(task *dump.Task) bool {
	if task.State == "select (no cases)" {
		return true
	}
	if kind := task.Wait.Kind; kind != dump.WaitReceive && kind != dump.WaitGroup {
		return false
	}
	caller := slices.IndexFunc(task.Stack, func(f events.Frame) bool { return f.Kind != events.RuntimeFrame })
	return caller >= 0 && task.Stack[caller].Function == "main.main"
}
