package snapshot

import (
	"slices"
	"time"

	"github.com/vtdiag/vtdiag/dump"
)

// Compare records in the later of two looks what has stood still since the earlier: it sets the dump's
// Interval, Unchanged and Advancing in each wait, and the least age of each pin that has lasted.
// interval is the least time between the two readings of any task.
//
// A group of which only some tasks have moved is split in two.
func Compare(earlier, later *Look, interval time.Duration) {
	c := comparison{unchanged: unchangedTasks(earlier.Marks, later.Marks)}
	c.findAdvancing(earlier.Dump, later.Dump)
	later.Interval = interval
	for i := range later.Tasks {
		task := &later.Tasks[i]
		if task.Pin != nil && task.Pin.Age < interval && c.isUnchanged(task.ID) {
			pin := *task.Pin // Readers share pins between tasks.
			pin.Age, pin.AtLeast = interval, true
			task.Pin = &pin
		}
	}
	c.editWaits(later.Dump, func(wait *dump.Wait, isUnchanged bool) {
		wait.Unchanged, wait.Advancing = isUnchanged, c.advancing[wait.Object]
	})
}

// Confirm takes back what [Compare] has said of a look, as far as a third one shows that it no longer holds.
//
// Holders are found after a look. A task that stood still until then, and has taken a lock since,
// would seem to have held it all along, and to wait for it too.
func Confirm(compared, third *Look) {
	c := comparison{unchanged: unchangedTasks(compared.Marks, third.Marks)}
	c.findAdvancing(compared.Dump, compared.Dump)
	for i := range compared.Tasks {
		task := &compared.Tasks[i]
		if task.Pin != nil && task.Pin.Age >= compared.Interval && !c.isUnchanged(task.ID) {
			pin := *task.Pin
			pin.Age, pin.AtLeast = 0, false
			task.Pin = &pin
		}
	}
	c.editWaits(compared.Dump, func(wait *dump.Wait, isUnchanged bool) {
		wait.Unchanged, wait.Advancing = wait.Unchanged && isUnchanged, wait.Advancing || c.advancing[wait.Object]
	})
}

// editWaits gives each task that waits an edited copy of its wait, since readers share those between tasks.
func (c *comparison) editWaits(d *dump.Dump, edit func(wait *dump.Wait, isUnchanged bool)) {
	replace := func(task *dump.Task, isUnchanged bool) {
		if task.Wait != nil {
			task.Wait = new(*task.Wait)
			edit(task.Wait, isUnchanged)
		}
	}
	for i := range d.Tasks {
		replace(&d.Tasks[i], c.isUnchanged(d.Tasks[i].ID))
	}
	var groups []dump.Group
	for _, group := range d.Unmounted {
		if group.Task.Wait == nil {
			groups = append(groups, group)
			continue
		}
		still, moved := group.Split(c.isUnchanged)
		replace(&still.Task, true)
		replace(&moved.Task, false)
		groups = append(groups, still, moved)
	}
	d.Unmounted = slices.DeleteFunc(groups, func(g dump.Group) bool { return len(g.IDs) == 0 })
}

type comparison struct {
	// unchanged has the tasks that were in one wait at both looks.
	unchanged *taskSet
	// advancing has the objects, as the later look names them, that have lost a waiter.
	advancing map[string]bool
}

func (c *comparison) isUnchanged(task uint64) bool { return c.unchanged.has(task) }

// findAdvancing finds the objects that have lost a waiter. A collector may have moved an object between
// the looks, so it is known again by its name, and also by any task that has waited for it throughout.
func (c *comparison) findAdvancing(earlier, later *dump.Dump) {
	hasMoved := func(task uint64) bool { return !c.isUnchanged(task) }
	before := waitersByObject(earlier)
	c.advancing = map[string]bool{}
	leftBehind := map[uint64]bool{} // for each such object, one task that still waits for it
	for object, tasks := range before {
		if !slices.ContainsFunc(tasks, hasMoved) {
			continue
		}
		if i := slices.IndexFunc(tasks, c.isUnchanged); i >= 0 {
			leftBehind[tasks[i]] = true
		} else {
			c.advancing[object] = true
		}
	}
	if len(leftBehind) == 0 {
		return
	}
	for object, tasks := range waitersByObject(later) {
		if slices.ContainsFunc(tasks, func(task uint64) bool { return leftBehind[task] }) {
			c.advancing[object] = true
		}
	}
}

// waitersByObject returns the tasks that wait for each lock, class, pool and peer.
func waitersByObject(d *dump.Dump) map[string][]uint64 {
	waiters := map[string][]uint64{}
	for _, group := range d.Groups() {
		if wait := group.Task.Wait; canAdvance(wait) {
			waiters[wait.Object] = append(waiters[wait.Object], group.IDs...)
		}
	}
	return waiters
}

// canAdvance reports whether a wait, which may be nil, is for a lock, a class, a pool or a peer.
func canAdvance(wait *dump.Wait) bool {
	return wait != nil && wait.Object != "" && (wait.Kind.IsForHeld() || wait.Peer != "")
}

// AsEarlier returns as much of l, which may be nil, as [Compare] needs of the earlier look.
// That is a fraction of its memory, so the rest can go before the later look is taken.
func (l *Look) AsEarlier() *Look {
	if l == nil {
		return nil
	}
	d := &dump.Dump{Tasks: l.Tasks}
	for _, group := range l.Unmounted {
		if canAdvance(group.Task.Wait) {
			d.Unmounted = append(d.Unmounted, dump.Group{Task: dump.Task{Wait: group.Task.Wait}, IDs: group.IDs})
		}
	}
	return &Look{Dump: d, Marks: l.Marks}
}
