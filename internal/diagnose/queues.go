package diagnose

import (
	"cmp"
	"encoding/binary"
	"maps"
	"slices"
	"time"

	"github.com/vtdiag/vtdiag/dump"
)

// This file reads the wait-for graph from a dump. causes.go searches it.

// longWait is the age from which a single look shows that a wait has lasted. Go's ages can be
// too high by the time between two collections, which is at most two minutes.
const longWait = 3 * time.Minute

// A resource is one thing that tasks wait for and others hold: a lock, a class that is being
// initialized, a pool, or a task or group that is joined.
type resource struct {
	object, detail string
	kind           dump.WaitKind
	// pool is nil unless the resource is one, and its reader has described it.
	pool *dump.Pool
	// waiting counts its waiters, and lasting those of them that are known to have waited for a while.
	waiting, lasting int
	// age is that of the oldest wait, or zero.
	age time.Duration
	// isAdvancing says that a waiter has left between two looks.
	isAdvancing bool
}

// A queue is a node of the graph: the tasks that wait for one resource behind the same holders.
// A read-write lock has several, since its readers wait for a writer that waits for other readers.
type queue struct {
	*resource
	waiters []dump.Group
	holders []holder
}

// A holder is an edge of the graph: a task that keeps a queue waiting.
type holder struct {
	dump.Holder
	// task is nil if the dump does not list it.
	task *dump.Task
	// waitsIn is the queue of the graph in which the task waits itself, or nil.
	waitsIn *queue
}

// HasSuspect reports whether a lock, class or pool may have made no progress between two looks.
// Only then can its holders, which are costly to find, lead to a finding.
func HasSuspect(d *dump.Dump) bool {
	return slices.ContainsFunc(readQueues(d, d.Groups()), func(q *queue) bool {
		return q.kind.IsForHeld() && (d.Stopped || q.hasStoodStill() || q.isAdvancing && waitersMayGiveUp(d, q.kind))
	})
}

// BlamesHolder reports whether a finding would rest on who holds a lock, class or pool.
func BlamesHolder(d *dump.Dump) bool {
	return slices.ContainsFunc(stuckQueues(d), func(q *queue) bool { return q.kind.IsForHeld() && len(q.holders) > 0 })
}

// stuckQueues returns the graph of the queues that make no progress, as far as the dump can tell.
func stuckQueues(d *dump.Dump) []*queue {
	switch {
	case d.Series != nil:
		return queuesOfSeries(d)
	case d.Interval > 0:
		queues := slices.DeleteFunc(queuesWithHolders(d), func(q *queue) bool { return !q.isStuck(d) })
		return link(queues, func(wait *dump.Wait) bool { return wait.Unchanged })
	case d.FromRuntime || d.Stopped:
		return allQueues(d)
	default:
		// The tasks were read one after another, so those of busy locks can seem to form a cycle.
		return nil
	}
}

// allQueues returns the graph of all waits, however brief.
func allQueues(d *dump.Dump) []*queue {
	return link(queuesWithHolders(d), func(*dump.Wait) bool { return true })
}

// isStuck reports whether a queue has made no progress between two looks.
//
// Waiters that time out leave as those that are served do. Then only the holders can tell:
// if none of them has run, none has let go.
func (q *queue) isStuck(d *dump.Dump) bool {
	if q.hasStoodStill() {
		return true
	}
	hasRun := func(h holder) bool {
		if h.task != nil && h.task.Pin != nil && d.Interval > 0 && h.task.Pin.Age >= d.Interval {
			return false
		}
		return h.task == nil || h.task.Wait == nil || !h.task.Wait.Unchanged
	}
	return waitersMayGiveUp(d, q.kind) && q.hasAllHolders() && !slices.ContainsFunc(q.holders, hasRun)
}

func (r *resource) hasStoodStill() bool { return r.lasting > 0 && !r.isAdvancing }

// waitersMayGiveUp reports whether a wait can end with a timeout. One for a lock of Go's cannot.
func waitersMayGiveUp(d *dump.Dump, kind dump.WaitKind) bool {
	return kind == dump.WaitPool || d.Process.Runtime != dump.Go
}

// hasAllHolders reports whether no other task than those found can let the queue advance.
func (q *queue) hasAllHolders() bool {
	if q.kind == dump.WaitPool {
		return q.pool != nil && q.pool.Size > 0 && len(q.holders) >= q.pool.Size
	}
	return len(q.holders) > 0
}

// queuesWithHolders returns the queues of a dump, whose holders have their tasks but are not yet linked.
func queuesWithHolders(d *dump.Dump) []*queue {
	groups := d.Groups()
	canBlock := func(g dump.Group) bool {
		return g.Task.Wait != nil && (g.Task.Wait.Kind.IsForHeld() || len(g.Task.Wait.Holders) > 0)
	}
	if !slices.ContainsFunc(groups, canBlock) {
		return nil
	}
	groups = withMembers(groups)
	return withHolders(groups, readQueues(d, groups))
}

// readQueues returns the queues of some groups of a dump. Their order does not depend on that of the groups.
func readQueues(d *dump.Dump, groups []dump.Group) []*queue {
	pools := map[string]*dump.Pool{}
	for i := range d.Pools {
		pools[d.Pools[i].Object] = &d.Pools[i]
	}
	resources, queues := map[string]*resource{}, map[string]*queue{}
	for _, group := range groups {
		wait := group.Task.Wait
		if wait == nil || wait.Object == "" || (!wait.Kind.IsForHeld() && len(wait.Holders) == 0) {
			continue
		}
		r := resources[wait.Object]
		if r == nil {
			r = &resource{object: wait.Object, kind: wait.Kind, pool: pools[wait.Object]}
			resources[wait.Object] = r
		}
		r.count(wait, len(group.IDs), hasLiveLooks(d))

		key := queueKey(wait)
		if queues[key] == nil {
			queues[key] = newQueue(r, wait.Holders)
		}
		queues[key].waiters = append(queues[key].waiters, group)
	}
	var sorted []*queue
	for _, key := range slices.Sorted(maps.Keys(queues)) {
		sorted = append(sorted, queues[key])
	}
	return sorted
}

func newQueue(r *resource, holders []dump.Holder) *queue {
	if r.pool != nil && len(r.pool.Holders) > 0 {
		holders = r.pool.Holders
	}
	q := &queue{resource: r}
	for _, h := range holders {
		q.holders = append(q.holders, holder{Holder: h})
	}
	return q
}

// queueKey is equal for the waits of one queue.
func queueKey(wait *dump.Wait) string {
	key := append([]byte(wait.Object), 0)
	if wait.Kind != dump.WaitPool {
		for _, h := range wait.Holders {
			key = binary.AppendUvarint(key, h.Task)
		}
	}
	return string(key)
}

// count adds n tasks that are in one wait.
func (r *resource) count(wait *dump.Wait, n int, hasTwoLooks bool) {
	r.waiting += n
	if wait.Unchanged || (!hasTwoLooks && wait.Age >= longWait) {
		r.lasting += n
	}
	r.age, r.detail = max(r.age, wait.Age), max(r.detail, wait.Detail)
	r.isAdvancing = r.isAdvancing || wait.Advancing
	if wait.Kind == dump.WaitReadLock || wait.Kind == dump.WaitWriteLock {
		r.kind = dump.WaitWriteLock // It stands for every wait for a read-write lock.
	}
}

// withHolders looks up the holders' tasks, and returns queues.
func withHolders(groups []dump.Group, queues []*queue) []*queue {
	tasks := map[uint64]*dump.Task{}
	for _, q := range queues {
		for _, h := range q.holders {
			tasks[h.Task] = nil
		}
	}
	if len(tasks) == 0 {
		return queues
	}
	for _, group := range groups {
		for i, id := range group.IDs {
			if _, isHolder := tasks[id]; isHolder {
				tasks[id] = new(group.At(i))
			}
		}
	}
	for _, q := range queues {
		for i := range q.holders {
			q.holders[i].task = tasks[q.holders[i].Task]
		}
		slices.SortStableFunc(q.holders, func(a, b holder) int { return cmp.Compare(a.Task, b.Task) })
	}
	return queues
}

// link points each holder to the one of queues in which it waits, if that wait counts. It returns queues.
func link(queues []*queue, counts func(*dump.Wait) bool) []*queue {
	byKey := make(map[string]*queue, len(queues))
	for _, q := range queues {
		byKey[queueKey(q.waiters[0].Task.Wait)] = q
	}
	for _, q := range queues {
		for i, h := range q.holders {
			if h.task != nil && h.task.Wait != nil && counts(h.task.Wait) {
				q.holders[i].waitsIn = byKey[queueKey(h.task.Wait)]
			}
		}
	}
	return queues
}
