package diagnose

import (
	"slices"

	"github.com/vtdiag/vtdiag/dump"
)

// This file divides the wait-for graph among the causes of its waits.
//
// A node is a queue. Each of its holders is an edge to the queue in which that holder waits, if it does.
// Following edges from any queue leads to one of two things:
//
//   - An end: a queue whose holders do something else, such as sleep, or are unknown. Of a queue with
//     several holders, most decide.
//   - A knot: queues that all lead to each other, and to no other.
//
// The search has three steps. Each is a breadth-first walk that meets an edge once, so the time is linear
// and a chain of any length needs no stack.
//
//  1. Walk backwards from all ends at once. Each queue that is reached belongs to the nearest end.
//  2. The queues that are left lead to knots only. Walk backwards from each that no walk of this step has
//     reached, and note where the walks start. Nothing that an earlier walk reached can be reached from a
//     later start, or the earlier walk would have taken that start too.
//  3. Take the starts from the last to the first. Whatever a start leads to either leads back to it, or was
//     reached from a later start. So one that has no cause yet is in a knot, which a walk forwards lists.
//     A walk backwards then gives that knot the queues behind it.

// A cause is an end or a knot, with all queues that wait because of it.
type cause struct {
	// queues has those of the end or knot first, and then the others by their distance.
	queues []*queue
	// knot is how many of the queues form the knot. It is zero for an end.
	knot int
}

// findCauses gives each queue of a graph to one cause.
func findCauses(queues []*queue) []*cause {
	behind := map[*queue][]*queue{}
	for _, q := range queues {
		for _, next := range q.ahead() {
			behind[next] = append(behind[next], q)
		}
	}
	backwards := func(q *queue) []*queue { return behind[q] }

	var causes []*cause
	causeOf := map[*queue]*cause{}
	spread := func(from []*queue) {
		walk(from, backwards, func(q, previous *queue) bool {
			if causeOf[q] != nil {
				return false
			}
			causeOf[q] = causeOf[previous]
			causeOf[q].queues = append(causeOf[q].queues, q)
			return true
		})
	}

	var ends []*queue
	for _, q := range queues {
		if 2*len(q.ahead()) <= len(q.holders) {
			causeOf[q] = &cause{queues: []*queue{q}}
			causes, ends = append(causes, causeOf[q]), append(ends, q)
		}
	}
	spread(ends)

	var starts []*queue
	seen := map[*queue]bool{}
	isNew := func(q, _ *queue) bool {
		wasSeen := seen[q] || causeOf[q] != nil
		seen[q] = true
		return !wasSeen
	}
	for _, q := range queues {
		if isNew(q, nil) {
			starts = append(starts, q)
			walk([]*queue{q}, backwards, isNew)
		}
	}

	for _, start := range slices.Backward(starts) {
		if causeOf[start] != nil {
			continue
		}
		c := new(cause)
		join := func(q, _ *queue) bool {
			if causeOf[q] != nil {
				return false
			}
			causeOf[q], c.queues = c, append(c.queues, q)
			return true
		}
		join(start, nil)
		walk([]*queue{start}, (*queue).ahead, join)
		c.knot = len(c.queues)
		spread(c.queues)
		causes = append(causes, c)
	}
	return causes
}

// walk goes breadth first from some queues. It goes on from each neighbour for which enter returns true.
func walk(from []*queue, neighbours func(*queue) []*queue, enter func(q, previous *queue) bool) {
	for pending := slices.Clone(from); len(pending) > 0; pending = pending[1:] {
		for _, q := range neighbours(pending[0]) {
			if enter(q, pending[0]) {
				pending = append(pending, q)
			}
		}
	}
}

// ahead returns the queue of each holder that waits in one.
func (q *queue) ahead() []*queue {
	var queues []*queue
	for _, h := range q.holders {
		if h.waitsIn != nil {
			queues = append(queues, h.waitsIn)
		}
	}
	return queues
}

// head returns the queues of the end or the knot.
func (c *cause) head() []*queue { return c.queues[:max(c.knot, 1)] }

// isDeadlocked reports whether no task can ever let the cause's queues advance: it is a knot,
// and every holder of its queues is known, and waits in it.
func (c *cause) isDeadlocked() bool {
	return c.knot > 0 && !slices.ContainsFunc(c.head(), func(q *queue) bool {
		return !q.hasAllHolders() || len(q.ahead()) < len(q.holders)
	})
}

// lead returns the queue that a finding names: a pool in the knot, or else the lock or pool that is nearest
// to the root. It is nil if the tasks only join each other.
func (c *cause) lead() *queue {
	if i := slices.IndexFunc(c.head(), isPool); i >= 0 {
		return c.queues[i]
	}
	if i := slices.IndexFunc(c.queues, func(q *queue) bool { return q.kind.IsForHeld() }); i >= 0 {
		return c.queues[i]
	}
	return nil
}

func isPool(q *queue) bool { return q.kind == dump.WaitPool }

// kind returns the kind of finding for the cause, or "" if there is nothing to report.
func (c *cause) kind() dump.FindingKind {
	isOther := func(q *queue) bool { return !isPool(q) }
	switch lead := c.lead(); {
	case c.isDeadlocked() && slices.ContainsFunc(c.head(), isOther):
		return dump.Deadlock
	case lead == nil:
		return ""
	case isPool(lead):
		return dump.PoolExhausted
	case c.holderInCycle() != nil:
		return dump.Deadlock
	default:
		return dump.StuckLock
	}
}

// roots returns the holders that are to blame, each once. Those are the holders of the end or knot that wait
// in no queue. In a knot that is deadlocked, or whose pool is held by those who wait for it, they are all.
func (c *cause) roots() []holder {
	blamesAll := c.isDeadlocked() || (c.knot > 0 && slices.ContainsFunc(c.head(), isPool))
	var roots []holder
	seen := map[uint64]bool{}
	for _, q := range c.head() {
		for _, h := range q.holders {
			if (blamesAll || h.waitsIn == nil) && !seen[h.Task] {
				seen[h.Task] = true
				roots = append(roots, h)
			}
		}
	}
	return roots
}

// affected counts the tasks that wait for a lock or a pool because of the cause, without its roots.
func (c *cause) affected() int {
	n := 0
	for _, q := range c.queues {
		if q.kind.IsForHeld() {
			n += q.size()
		}
	}
	for _, h := range c.roots() {
		if h.waitsIn != nil && h.waitsIn.kind.IsForHeld() {
			n--
		}
	}
	return n
}

func (q *queue) size() int {
	n := 0
	for i := range q.waiters {
		n += len(q.waiters[i].IDs)
	}
	return n
}
