//go:build linux

package jvm

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/vtdiag/vtdiag/dump"
)

// addAnswers gives d the holders and the pools.
func addAnswers(d *dump.Dump, questions []*question) {
	byTopic, listed := map[topic]*question{}, listedHolders(d, questions)
	for _, q := range questions {
		q.keepConfirmed(listed)
		byTopic[q.topic] = q
		if q.pool != nil {
			pool := *q.pool
			pool.Object, pool.Waiting, pool.Holders = q.object, max(pool.Waiting, q.waiting), q.holders
			d.Pools = append(d.Pools, pool)
		}
		if note := q.note(); note != "" && !slices.Contains(d.Notes, note) {
			d.Notes = append(d.Notes, note)
		}
	}
	// answered returns the wait of a task, with its holders.
	answered := func(w *dump.Wait, task uint64) *dump.Wait {
		t, ok := topicOf(w, task)
		q := byTopic[t]
		if !ok || q == nil || (len(q.holders) == 0 && !q.isAdvancing) {
			return w
		}
		own := *w
		own.Advancing = w.Advancing || q.isAdvancing
		if q.pool == nil { // A pool lists its own.
			own.Holders = q.holders
		}
		return &own
	}
	for i := range d.Tasks {
		d.Tasks[i].Wait = answered(d.Tasks[i].Wait, d.Tasks[i].ID)
	}
	var groups []dump.Group
	for _, g := range d.Unmounted {
		if g.Task.Wait == nil || g.Task.Wait.Kind != dump.WaitJoin {
			g.Task.Wait = answered(g.Task.Wait, 0)
			groups = append(groups, g)
			continue
		}
		known, rest := g.Split(func(task uint64) bool { return answered(g.Task.Wait, task) != g.Task.Wait })
		for i := range known.IDs {
			task := known.At(i)
			own := dump.Group{Task: task, IDs: []uint64{task.ID}, Identities: []dump.Identity{task.Identity}}
			own.Task.ID, own.Task.Identity, own.Task.Wait = 0, dump.Identity{}, answered(task.Wait, task.ID)
			groups = append(groups, own)
		}
		if len(rest.IDs) > 0 {
			groups = append(groups, rest)
		}
	}
	d.Unmounted = groups
}

// listedHolders returns the holders that d lists, with their waits. It lacks those that have started since.
func listedHolders(d *dump.Dump, questions []*question) map[uint64]*dump.Wait {
	isHolder, waits := map[uint64]bool{}, map[uint64]*dump.Wait{}
	for _, q := range questions {
		for _, h := range q.holders {
			isHolder[h.Task] = true
		}
	}
	for _, g := range d.Groups() {
		for _, id := range g.IDs {
			if isHolder[id] {
				waits[id] = g.Task.Wait
			}
		}
	}
	return waits
}

// keepConfirmed drops the holders that are not confirmed, or that do not fit the dump.
func (q *question) keepConfirmed(listed map[uint64]*dump.Wait) {
	q.holders = slices.DeleteFunc(q.holders, func(h dump.Holder) bool {
		wait, isListed := listed[h.Task]
		// These locks are reentrant, so an owner that the dump lists as a waiter has got its turn since.
		if q.owner.ID == h.Task && wait != nil && wait.Object == q.object && wait.Kind == q.kind && q.joiner == 0 {
			q.isAdvancing = true
			return true
		}
		return !isListed || q.answers < 2
	})
}

// note says what the holders and the pool do not, or is empty.
func (q *question) note() string {
	switch {
	case q.answers < 2 && q.fault != nil && !q.isAdvancing:
		return fmt.Sprintf("A %s that tasks wait for could not be read: %v.", cmp.Or(q.detail, string(q.kind)), q.fault)
	case q.shareFault != nil && len(q.holders) == 0:
		return fmt.Sprintf("The holders of a %s could not be read: %v.", q.detail, q.shareFault)
	case q.wasCutShort:
		return fmt.Sprintf("Not every task was searched for the holders of a %s, so some may be missing.", q.detail)
	case q.endedOwner != 0 && !q.isAdvancing:
		return fmt.Sprintf("Thread %d has ended without releasing the %s %s.", q.endedOwner, q.detail, q.object)
	default:
		return ""
	}
}
