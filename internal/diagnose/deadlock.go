package diagnose

import (
	"slices"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/render/printable"
)

// deadlock reports tasks that each wait for what another of them holds, or alone can do.
var deadlock = rule{kind: dump.Deadlock, find: findDeadlocks}

func findDeadlocks(p *pass) []dump.Finding {
	return p.report(dump.Deadlock, func(in *incident) dump.Finding {
		if holder := in.holderInCycle(); holder != nil {
			return describeMixedDeadlock(in, holder)
		}
		members := len(in.roots())
		message := printable.Number(members) + " tasks wait for each other"
		if members == 1 {
			message = "A task waits for a " + in.queues[0].noun() + " that it holds itself"
		}
		if behind := in.affected(); behind > 0 {
			message += ", and " + printable.Number(behind) + " more " + agree(behind, "waits", "wait") +
				" behind " + agree(members, "it", "them")
		}
		return in.finding(dump.Critical, message+".", deadlockRemedy(in.head()))
	})
}

// describeMixedDeadlock describes a cycle of which one step is a wait on a channel, a group or a condition.
// Which of the lock's waiters would have ended that wait is unknown, so only the holder is blamed.
func describeMixedDeadlock(in *incident, h *holder) dump.Finding {
	certainty, lock := h.task.Wait.Leak.Certainty, in.queues[0].noun()
	message := "A task holds a " + lock + " while " + h.whereabouts() + ", and " + probably(certainty) +
		"only a task that needs this " + lock + " can wake it. " + tasksWait(in.affected()) + " behind it."
	severity := dump.Critical
	if certainty == dump.Probable && in.crowd < criticalWaiters {
		severity = dump.Warning
	}
	return in.finding(severity, message, "Release the "+lock+" before this wait, or let the other side do without it.")
}

func deadlockRemedy(knot []*queue) string {
	has := func(kind dump.WaitKind) bool {
		return slices.ContainsFunc(knot, func(q *queue) bool { return q.kind == kind })
	}
	isOneLock := haveOneResource(knot)
	switch {
	case slices.ContainsFunc(knot, func(q *queue) bool { return !q.kind.IsForHeld() }):
		return "Do not wait for a task to end while holding what it needs."
	case has(dump.WaitClassInit):
		return "Keep static initializers from using each other's classes or taking locks, " +
			"or initialize these classes on one thread at start-up."
	case has(dump.WaitPool):
		return "Take the lock and the pool's slot in one order everywhere."
	case isOneLock && has(dump.WaitWriteLock):
		return "Release this lock before taking it again, even to read: a waiting writer keeps new readers out."
	case isOneLock:
		return "Release this lock before the call that takes it again, or give that call a variant that expects it held."
	default:
		return "Take these locks in one order everywhere."
	}
}
