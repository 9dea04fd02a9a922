package snapshot_test

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/snapshot"
)

func TestEachTaskComesOutOfItsGroupAsItWentIn(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var groups snapshot.Groups[string]
		want, states := map[uint64]dump.Task{}, map[string]bool{}
		for id := range rapid.Uint64Range(0, 30).Draw(t, "tasks") {
			task := dump.Task{ID: id, State: rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "state")}
			var identity *dump.Identity
			if rapid.Bool().Draw(t, "named") {
				task.Name = fmt.Sprint("task ", id)
				identity = &task.Identity
			}
			groups.At(task.State, func() dump.Task { return task }).Add(id, identity)
			want[id], states[task.State] = task, true
		}

		d := dump.Dump{Unmounted: groups.AppendTo(nil)}
		got := map[uint64]dump.Task{}
		for task := range d.All() {
			got[task.ID] = task
		}
		if diff := cmp.Diff(want, got); diff != "" || groups.Len() != len(states) {
			t.Fatalf("%d groups for %d states (-want +got):\n%s", groups.Len(), len(states), diff)
		}
	})
}

func TestFinishCountsTasksButLeavesAnUnknownTotalUnknown(t *testing.T) {
	for counted, want := range map[int]int{0: 0, 1: 5, 9: 9} {
		d := dump.Dump{
			Summary:   dump.Summary{Tasks: counted},
			Tasks:     []dump.Task{{ID: 1}, {ID: 2, Pin: new(dump.Pin)}},
			Unmounted: []dump.Group{{IDs: []uint64{3, 4, 5}}},
		}
		snapshot.Finish(&d)
		if s := d.Summary; s.Mounted != 2 || s.Pinned != 1 || s.Tasks != want {
			t.Errorf("with %d counted: got %+v", counted, s)
		}
	}
}
