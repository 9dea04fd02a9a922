package census

// This file decides when to look for the holders of locks and pools, and saves looking again.
//
// The holders that were found for an object are still its holders at the next census in either of two cases:
//
//   - None of them has run since.
//   - The object stood still when they were found, and has lost no waiter since: letting go wakes one.
//     That is not so for the readers that a writer waits for, of which only the last does.
//
// Otherwise the object is unknown again. A finding about an unknown object would say that no holder was
// found, where none was looked for. So while the budget allows no search, there is no verdict on it.

import (
	"context"
	"fmt"
	"slices"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/diagnose"
)

// A holderMemory keeps what is known of holders from one census to the next. The zero value is empty.
type holderMemory struct {
	// last is the dump of the last census, or nil.
	last *dump.Dump
	// known has those of its objects whose holders have been looked for, and whether each has stood still.
	known map[string]bool
}

// suspects are the objects whose holders are unknown.
type suspects struct {
	// still has those that have stood still.
	still   map[string]bool
	urgency urgency
}

// A line is the tasks that wait for one object in one way, and so behind the same holders.
type line struct {
	object, state string
	kind          dump.WaitKind
}

// findHolders looks for the holders of suspects if the budget allows. It returns the objects that stay unexamined.
func (t *taker) findHolders(ctx context.Context, d *dump.Dump, unknown suspects) (unexamined map[string]bool) {
	if t.Budget.allows(closerLooks, unknown.urgency) {
		var err error
		forgetHolders(d)
		t.Budget.charge(closerLooks, t.Budget.measure(func() { err = t.series.FindHolders(ctx, func(string) {}) }))
		if err == nil {
			t.holders.learn(d)
			return nil
		}
		t.holders.known, unknown.still = nil, stillObjects(d)
		if ctx.Err() == nil {
			t.tellOnce("holders failed", fmt.Sprint("the search for the holders of locks has failed: ", err))
		}
	} else if unknown.urgency == urgent {
		t.tellOnce("holders put off", "tasks wait for a lock or a pool that does not move, and the budget puts off "+
			"the search for its holders; vtdiag why does that at once")
	}
	if len(unknown.still) > 0 {
		d.Notes = append(d.Notes, "The holders of some locks or pools were not looked for.")
	}
	return unknown.still
}

// forgetHolders takes back what [holderMemory.recall] has added to d, since a reader explains only a plain look.
func forgetHolders(d *dump.Dump) {
	d.Pools = nil
	for task := range waiters(d) {
		if len(task.Wait.Holders) > 0 {
			task.Wait = new(*task.Wait)
			task.Wait.Holders = nil
		}
	}
}

// learn notes that the holders of everything in d have just been looked for.
func (m *holderMemory) learn(d *dump.Dump) {
	still := stillObjects(d)
	m.known = map[string]bool{}
	for task := range waiters(d) {
		if task.Wait.Kind.IsForHeld() {
			m.known[task.Wait.Object] = still[task.Wait.Object]
		}
	}
}

// stillObjects returns the locks and pools that have kept their waiters since the census before.
func stillObjects(d *dump.Dump) map[string]bool {
	still := map[string]bool{}
	for task := range waiters(d) {
		wait := task.Wait
		if wait.Kind.IsForHeld() && wait.Object != "" && (d.Stopped || wait.Unchanged && !wait.Advancing) {
			still[wait.Object] = true
		}
	}
	return still
}

// recall gives d, the dump of a new census, the pools and holders of the last as far as those still hold.
func (m *holderMemory) recall(d *dump.Dump) suspects {
	r := newRecollection(m, d)
	unknown := map[string]bool{}
	for task := range waiters(d) {
		if task.Wait.Kind.IsForHeld() && !r.isKnown(task) {
			unknown[task.Wait.Object] = true
		}
	}
	r.restoreJoins()
	r.restorePools(unknown)

	known, found := map[string]bool{}, suspects{still: map[string]bool{}}
	doubtful := dump.Dump{Process: d.Process}
	for task, ids := range waiters(d) {
		object := task.Wait.Object
		switch {
		case !task.Wait.Kind.IsForHeld():
		case !unknown[object]:
			known[object] = r.hasStoodStill(object)
			task.Wait = new(*task.Wait)
			task.Wait.Holders = r.lines[r.formerLine(task)].Holders
		default:
			doubtful.Unmounted = append(doubtful.Unmounted, dump.Group{Task: *task, IDs: ids})
			if r.still[object] {
				found.still[object] = true
			}
		}
	}
	if diagnose.HasSuspect(&doubtful) {
		found.urgency = leisurely
		for object := range found.still {
			if !r.hasStoodStill(object) {
				found.urgency = urgent // It has had no verdict since it came to a stop.
			}
		}
	}
	m.last, m.known = d, known
	return found
}

// A recollection is what the last census knew, arranged for the dump of a new one.
type recollection struct {
	d *dump.Dump
	// known is that of the memory, and lines, pools and joins are from its dump. All use the former names.
	known map[string]bool
	lines map[line]*dump.Wait
	pools map[string]*dump.Pool
	joins map[uint64]*dump.Wait
	// formerNames has those of the objects that a collector may have moved.
	formerNames map[string]string
	// still is the result of [stillObjects], and resting has the former holders that have not run since.
	still   map[string]bool
	resting map[uint64]bool
}

func newRecollection(m *holderMemory, d *dump.Dump) *recollection {
	r := &recollection{
		d: d, known: m.known, still: stillObjects(d), resting: map[uint64]bool{}, formerNames: map[string]string{},
		lines: map[line]*dump.Wait{}, pools: map[string]*dump.Pool{}, joins: map[uint64]*dump.Wait{},
	}
	if m.last == nil || d.Interval == 0 {
		return r
	}
	var holders []dump.Holder
	for i, pool := range m.last.Pools {
		r.pools[pool.Object], holders = &m.last.Pools[i], append(holders, pool.Holders...)
	}
	objectOf := map[uint64]string{}
	for task, ids := range waiters(m.last) {
		wait := task.Wait
		holders = append(holders, wait.Holders...)
		if _, isKnown := m.known[wait.Object]; isKnown && wait.Kind.IsForHeld() {
			r.lines[line{wait.Object, task.State, wait.Kind}] = wait
			for _, id := range ids {
				objectOf[id] = wait.Object
			}
		} else if wait.Kind == dump.WaitJoin && len(wait.Holders) > 0 {
			r.joins[ids[0]] = wait
		}
	}
	for task, ids := range waiters(d) {
		if former, ok := objectOf[ids[0]]; ok && task.Wait.Unchanged {
			r.formerNames[task.Wait.Object] = former
		}
	}
	r.findResting(holders)
	return r
}

func (r *recollection) findResting(holders []dump.Holder) {
	if len(holders) == 0 {
		return
	}
	for _, holder := range holders {
		r.resting[holder.Task] = false
	}
	for _, group := range r.d.Groups() {
		wait, pin := group.Task.Wait, group.Task.Pin
		if (wait == nil || !wait.Unchanged) && (pin == nil || pin.Age < r.d.Interval) {
			continue
		}
		for _, id := range group.IDs {
			if _, isHolder := r.resting[id]; isHolder {
				r.resting[id] = true
			}
		}
	}
}

func (r *recollection) formerName(object string) string {
	if former, ok := r.formerNames[object]; ok {
		return former
	}
	return object
}

func (r *recollection) formerLine(task *dump.Task) line {
	return line{r.formerName(task.Wait.Object), task.State, task.Wait.Kind}
}

// hasStoodStill reports whether an object has done so ever since its holders were looked for.
func (r *recollection) hasStoodStill(object string) bool {
	return r.still[object] && r.known[r.formerName(object)]
}

// isKnown reports whether what was found of the holders that a task waits behind is still true.
func (r *recollection) isKnown(task *dump.Task) bool {
	former := r.lines[r.formerLine(task)]
	if former == nil {
		return false
	}
	holders := former.Holders
	if pool := r.pools[former.Object]; pool != nil {
		holders = pool.Holders
	}
	if len(holders) == 0 {
		return r.hasStoodStill(task.Wait.Object)
	}
	hasRun := func(h dump.Holder) bool { return !r.resting[h.Task] }
	return !slices.ContainsFunc(holders, hasRun) ||
		(r.hasStoodStill(task.Wait.Object) && task.Wait.Kind != dump.WaitWriteLock)
}

// restoreJoins gives each task that still joins another its holder.
func (r *recollection) restoreJoins() {
	if len(r.joins) == 0 {
		return
	}
	isStillJoin := func(wait *dump.Wait) bool { return wait.Kind == dump.WaitJoin && wait.Unchanged }
	regroup(r.d, isStillJoin, func(task uint64) *dump.Wait { return r.joins[task] })
	for task, ids := range waiters(r.d) {
		if former := r.joins[ids[0]]; former != nil && isStillJoin(task.Wait) {
			task.Wait = new(*task.Wait)
			task.Wait.Holders = former.Holders
		}
	}
}

// restorePools describes the pools that tasks still wait for as the last search did, with their present waiters.
func (r *recollection) restorePools(unknown map[string]bool) {
	index := map[string]int{}
	for task, ids := range waiters(r.d) {
		object := task.Wait.Object
		former := r.pools[r.formerName(object)]
		if former == nil || task.Wait.Kind != dump.WaitPool {
			continue
		}
		if _, ok := index[object]; !ok {
			pool := *former
			pool.Object, pool.Waiting = object, 0
			if unknown[object] {
				pool.Holders = nil
			}
			index[object], r.d.Pools = len(r.d.Pools), append(r.d.Pools, pool)
		}
		r.d.Pools[index[object]].Waiting += len(ids)
	}
}
