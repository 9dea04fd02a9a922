package snapshot

import (
	"cmp"
	"slices"
	"time"

	"github.com/vtdiag/vtdiag/dump"
)

// Compare records in the later of two looks what has stood still since the earlier: it sets the dump's
// Interval, Unchanged and Advancing in each wait, and the least age of each pin that has lasted.
// interval is the least time between the two readings of any task.
//
// A group of which only some tasks have moved is split in two. The marks of both looks are left sorted.
func Compare(earlier, later *Look, interval time.Duration) {
	c := comparison{unchanged: unchangedTasks(earlier.Marks, later.Marks)}
	c.findAdvancing(earlier.Dump, later.Dump)
	later.Interval = interval

	for i := range later.Tasks {
		task := &later.Tasks[i]
		isUnchanged := c.isUnchanged(task.ID)
		task.Wait = c.judge(task.Wait, isUnchanged)
		if isUnchanged && task.Pin != nil && task.Pin.Age < interval {
			pin := *task.Pin // Readers share pins and waits between tasks.
			pin.Age, pin.AtLeast = interval, true
			task.Pin = &pin
		}
	}

	var groups []dump.Group
	add := func(group dump.Group, isUnchanged bool) {
		if len(group.IDs) > 0 {
			group.Task.Wait = c.judge(group.Task.Wait, isUnchanged)
			groups = append(groups, group)
		}
	}
	for _, group := range later.Unmounted {
		if group.Task.Wait == nil {
			groups = append(groups, group)
			continue
		}
		still, moved := group.Split(c.isUnchanged)
		add(still, true)
		add(moved, false)
	}
	later.Unmounted = groups
}

type comparison struct {
	// unchanged has, in order, the tasks that were in one wait at both looks.
	unchanged []uint64
	// advancing has the objects, as the later look names them, that have lost a waiter.
	advancing map[string]bool
}

// unchangedTasks sorts both lists, and returns the tasks that have one mark in both.
func unchangedTasks(earlier, later []Mark) []uint64 {
	byTask := func(a, b Mark) int { return cmp.Compare(a.Task, b.Task) }
	slices.SortFunc(earlier, byTask)
	slices.SortFunc(later, byTask)
	tasks := make([]uint64, 0, min(len(earlier), len(later)))
	for _, mark := range later {
		for len(earlier) > 0 && earlier[0].Task < mark.Task {
			earlier = earlier[1:]
		}
		if len(earlier) > 0 && earlier[0] == mark {
			tasks = append(tasks, mark.Task)
		}
	}
	return tasks
}

func (c *comparison) isUnchanged(task uint64) bool {
	_, found := slices.BinarySearch(c.unchanged, task)
	return found
}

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
		if wait := group.Task.Wait; wait != nil && wait.Object != "" && (wait.Kind.IsForHeld() || wait.Peer != "") {
			waiters[wait.Object] = append(waiters[wait.Object], group.IDs...)
		}
	}
	return waiters
}

// judge returns a copy of a wait, which may be nil, with what the comparison says of it.
func (c *comparison) judge(wait *dump.Wait, isUnchanged bool) *dump.Wait {
	if wait == nil {
		return nil
	}
	judged := *wait
	judged.Unchanged, judged.Advancing = isUnchanged, c.advancing[wait.Object]
	return &judged
}
