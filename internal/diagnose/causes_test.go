package diagnose_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/diagnose"
)

// A lockWorld has tasks with ids from 1, of which each sleeps or waits for a lock. A lock has any number of holders.
type lockWorld struct {
	tasks   int
	awaits  map[uint64]int
	holders [][]uint64
}

func drawLockWorld(t *rapid.T) lockWorld {
	w := lockWorld{tasks: rapid.IntRange(1, 12).Draw(t, "tasks"), awaits: map[uint64]int{}}
	// With five locks there are at most five causes, which is as many as a rule reports.
	anyHolders := rapid.SliceOfNDistinct(rapid.Uint64Range(1, uint64(w.tasks)), 0, 3, rapid.ID)
	w.holders = rapid.SliceOfN(anyHolders, 1, 5).Draw(t, "holders")
	for task := range uint64(w.tasks) {
		if lock := rapid.IntRange(-1, len(w.holders)-1).Draw(t, "lock"); lock >= 0 {
			w.awaits[task+1] = lock
		}
	}
	return w
}

// scene puts each task in a function of its own, so that causes fold only if they share a root.
func (w lockWorld) scene() *scene {
	s := newScene()
	for task := range uint64(w.tasks) {
		wait := asleep
		if lock, waits := w.awaits[task+1]; waits {
			wait = mutex(fmt.Sprint(lock), w.holders[lock]...)
		}
		s.add(1, fmt.Sprint("f", task+1), wait)
	}
	return s
}

// ahead returns every task that a task waits for, directly or not.
func (w lockWorld) ahead(task uint64) map[uint64]bool {
	found := map[uint64]bool{}
	var visit func(uint64)
	visit = func(task uint64) {
		lock, waits := w.awaits[task]
		if !waits {
			return
		}
		for _, holder := range w.holders[lock] {
			if !found[holder] {
				found[holder] = true
				visit(holder)
			}
		}
	}
	visit(task)
	return found
}

// deadlocked is the oracle: it returns the tasks that wait for themselves, and only for tasks that wait for them.
func (w lockWorld) deadlocked() (tasks []uint64) {
	for _, task := range slices.Sorted(maps.Keys(w.awaits)) {
		ahead := w.ahead(task)
		isOutside := func(other uint64) bool { return !w.ahead(other)[task] }
		if ahead[task] && !slices.ContainsFunc(slices.Collect(maps.Keys(ahead)), isOutside) {
			tasks = append(tasks, task)
		}
	}
	return tasks
}

func TestTheGraphAgreesWithANaiveSearch(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := drawLockWorld(t)
		s := w.scene()
		diagnose.Snapshot(&s.Dump)

		var deadlocked []uint64
		explained := 0
		findingOf := map[string]dump.Finding{}
		for _, f := range s.Findings {
			explained += f.Affected
			if f.Kind == dump.Deadlock {
				deadlocked = append(deadlocked, f.Culprits...)
			} else if slices.ContainsFunc(f.Culprits, func(task uint64) bool { return len(w.ahead(task)) > 0 }) {
				t.Fatalf("%+v blames a task that waits for another", f)
			}
			for _, object := range f.Objects {
				if _, twice := findingOf[object]; twice {
					t.Fatalf("two findings are about lock %s", object)
				}
				findingOf[object] = f
			}
		}
		slices.Sort(deadlocked)
		if diff := cmp.Diff(w.deadlocked(), deadlocked); diff != "" {
			t.Fatalf("deadlocked (-want +got):\n%s", diff)
		}
		if explained+len(deadlocked) != len(w.awaits) {
			t.Fatalf("%d tasks wait, but the findings are %+v", len(w.awaits), s.Findings)
		}
		for task, lock := range w.awaits {
			f, ok := findingOf[fmt.Sprint(lock)]
			isAhead := func(culprit uint64) bool { return w.ahead(task)[culprit] }
			if !ok || (f.Culprits != nil && !slices.ContainsFunc(f.Culprits, isAhead)) {
				t.Fatalf("task %d waits for none that %+v blames", task, f)
			}
		}
	})
}

func TestFindingsDoNotDependOnTheOrderOfTasks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := drawLockWorld(t)
		inOrder, shuffled := w.scene(), w.scene()
		shuffled.Unmounted = rapid.Permutation(shuffled.Unmounted).Draw(t, "groups")
		diagnose.Snapshot(&inOrder.Dump)
		diagnose.Snapshot(&shuffled.Dump)
		if diff := cmp.Diff(inOrder.Findings, shuffled.Findings); diff != "" {
			t.Fatalf("(-in order +shuffled):\n%s", diff)
		}
	})
}
