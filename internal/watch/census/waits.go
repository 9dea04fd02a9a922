package census

import (
	"iter"

	"github.com/vtdiag/vtdiag/dump"
)

// waiters yields each task of d that waits, with the ids of all the tasks that it stands for.
// Waits may be shared, so the caller must replace one in order to change it.
func waiters(d *dump.Dump) iter.Seq2[*dump.Task, []uint64] {
	return func(yield func(*dump.Task, []uint64) bool) {
		for i := range d.Tasks {
			if task := &d.Tasks[i]; task.Wait != nil && !yield(task, []uint64{task.ID}) {
				return
			}
		}
		for i := range d.Unmounted {
			if group := &d.Unmounted[i]; group.Task.Wait != nil && !yield(&group.Task, group.IDs) {
				return
			}
		}
	}
}

// regroup splits the groups of d whose waits pass a test, so that the tasks of each have one key.
func regroup[K comparable](d *dump.Dump, test func(*dump.Wait) bool, keyOf func(task uint64) K) {
	var groups []dump.Group
	for _, group := range d.Unmounted {
		if group.Task.Wait == nil || !test(group.Task.Wait) {
			groups = append(groups, group)
			continue
		}
		for rest := group; len(rest.IDs) > 0; {
			key := keyOf(rest.IDs[0])
			group, rest = rest.Split(func(task uint64) bool { return keyOf(task) == key })
			groups = append(groups, group)
		}
	}
	d.Unmounted = groups
}

// isLock reports whether a wait of this kind is for something that is held, other than a pool.
func isLock(kind dump.WaitKind) bool { return kind.IsForHeld() && kind != dump.WaitPool }
