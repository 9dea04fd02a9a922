package snapshot

import (
	"testing"

	"pgregory.net/rapid"
)

func TestUnchangedTasksAreThoseWithOneMarkInBothLists(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const tasks = 200
		stride := rapid.SampledFrom([]uint64{1, neighbours, 1 << 40}).Draw(t, "stride")
		anyMark := rapid.Custom(func(t *rapid.T) Mark {
			return Mark{rapid.Uint64Range(0, tasks).Draw(t, "task") * stride, rapid.Uint64Range(1, 2).Draw(t, "wait")}
		})
		anyMarks := rapid.SliceOfDistinct(anyMark, func(m Mark) uint64 { return m.Task })
		shared := anyMarks.Draw(t, "later")
		earlier := rapid.OneOf(anyMarks, rapid.Just(shared[len(shared)/3:])).Draw(t, "earlier")
		lists := map[Mark]int{}
		for _, list := range [][]Mark{earlier, shared} {
			for _, mark := range list {
				lists[mark]++
			}
		}
		set := unchangedTasks(earlier, shared)
		for task := uint64(0); task <= tasks*stride; task += stride {
			if want := lists[Mark{task, 1}] == 2 || lists[Mark{task, 2}] == 2; set.has(task) != want {
				t.Fatalf("task %d is unchanged: got %t, want %t", task, !want, want)
			}
		}
	})
}

func TestACounterNeverGoesDown(t *testing.T) {
	var c Counter
	for _, step := range [][2]uint64{{0, 0}, {5, 5}, {4, 5}, {0, 5}, {6, 6}} {
		if got := c.Raise(step[0]); got != step[1] {
			t.Errorf("after the reading %d got %d, want %d", step[0], got, step[1])
		}
	}
}
