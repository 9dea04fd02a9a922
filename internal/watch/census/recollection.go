package census

import (
	"slices"

	"github.com/vtdiag/vtdiag/dump"
)

// A line is the tasks that wait for one object in one way, and so behind the same holders.
type line struct {
	object, state string
	kind          dump.WaitKind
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
