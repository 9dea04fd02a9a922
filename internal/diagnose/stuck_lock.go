package diagnose

import (
	"strings"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/render/printable"
)

// stuckLock reports a lock that makes no progress, and blames the task at the end of its chain of holders.
var stuckLock = rule{kind: dump.StuckLock, find: findStuckLocks}

func findStuckLocks(p *pass) []dump.Finding {
	return p.report(dump.StuckLock, func(in *incident) dump.Finding {
		lead := in.lead()
		message := tasksWait(in.affected()) + " for a " + lead.noun()
		if in.affected() > lead.waiting {
			message = tasksWait(in.affected()) + " behind a " + lead.noun()
		}
		if in.root == nil {
			if more := in.total - in.affected(); more > 0 {
				message += ", and " + printable.Number(more) + " more for other locks"
			}
			return in.finding(in.severity(p.Dump), message+"; no holder found."+howLong(p.Dump, in), noHolderRemedy(p.Dump))
		}

		switch {
		case !in.queues[0].kind.IsForHeld():
			message += " whose holder waits for a task that is "
		case lead.kind == dump.WaitClassInit:
			message += " whose initializer is "
		case len(in.roots()) > 1:
			message += " of whose holders one is "
		default:
			message += " whose holder is "
		}
		message += in.root.whereabouts() + "." + howLong(p.Dump, in)
		return in.finding(in.severity(p.Dump), message, rootRemedy(in.root.task, "the "+lead.noun()))
	})
}

// whereabouts says what a root does and where, to follow "is".
func (h holder) whereabouts() string {
	if h.task == nil {
		return "not in this dump"
	}
	return activity(h.task) + " in " + h.site().String()
}

// howLong returns a sentence, with a space before it, on the evidence that an incident lasts.
func howLong(d *dump.Dump, in *incident) string {
	lead := in.lead()
	switch {
	case in.endlessness() == dump.Probable:
		return " Probably nothing that can still run can release it."
	case in.endlessness() != "":
		return " Nothing that can still run can release it."
	case lead.age >= longWait:
		return " The longest wait has lasted about " + printable.Duration(lead.age) + "."
	case d.Series != nil:
		return howLongInSeries(d, lead.resource)
	case d.Interval == 0:
		return " One look cannot tell whether it is only busy."
	case lead.isAdvancing:
		return " It was not released in " + printable.Duration(d.Interval) + ", and waiters are giving up."
	default:
		return " No waiter got it in " + printable.Duration(d.Interval) + "."
	}
}

func noHolderRemedy(d *dump.Dump) string {
	remedy := "Look for a path that leaves it locked, such as an early return or a recovered panic; " +
		"then for a holder among the other tasks."
	if d.FromRuntime {
		return "The file names no holder; vtdiag why PID looks for one in the live process. " + remedy
	}
	return remedy
}

// rootRemedy says what to do about a task that keeps others waiting. held names what it holds.
func rootRemedy(task *dump.Task, held string) string {
	if task == nil {
		return "Run vtdiag why on the live process, to see what the holder does."
	}
	wait := task.Wait
	switch {
	case wait != nil && wait.Peer != "":
		return "Find out why " + wait.Peer + " does not answer, and give the call a timeout."
	case wait != nil && wait.Kind == dump.WaitNetwork:
		return "Give the connection a deadline, and do not hold " + held + " while waiting on it."
	case wait != nil && wait.Kind == dump.WaitSleep:
		return "Do not sleep while holding " + held + "."
	case wait != nil && wait.Kind.IsForHeld():
		return "Do not wait for a busy lock or pool while holding " + held + "."
	case task.Pin != nil && task.Pin.Call == "write" && strings.Contains(task.Pin.BlockedOn, "pipe:"):
		return "The pipe is full: see why the process at its other end has stopped reading. " +
			"Write through a bounded buffer, so that a slow reader does not hold up every task."
	case task.Pin != nil && (wait == nil || wait.Kind == dump.WaitOther):
		return "Find out why that call does not return, and do not make it while holding " + held + "."
	case wait != nil:
		return "Do not wait for other tasks while holding " + held + ": the one that would end the wait may need it."
	default:
		return "Look for a loop that does not end, or do that work without holding " + held +
			"; vtdiag profile shows where its time goes."
	}
}
