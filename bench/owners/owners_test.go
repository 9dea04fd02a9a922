package owners

import (
	"maps"
	"slices"
	"testing"
)

func TestOnlyTasksOnACycleAreDeadlocked(t *testing.T) {
	a, b, c := Access{1, HoldsMutex}, Access{2, HoldsRead}, Access{3, HoldsMutex}
	r := Record{
		// Task 3 is behind the cycle of 1 and 2, task 4 waits for itself, and reader 5 runs.
		Waits: map[uint64]Access{1: b, 2: a, 3: a, 4: c},
		Holds: map[Access][]Hold{a: {{Task: 1}}, b: {{Task: 5}, {Task: 2}}, c: {{Task: 4}}},
	}
	if got, want := slices.Sorted(maps.Keys(r.Deadlocked())), []uint64{1, 2, 4}; !slices.Equal(got, want) {
		t.Errorf("deadlocked = %v, want %v", got, want)
	}
}

func TestAnEditMustMatchOnce(t *testing.T) {
	for _, text := range []string{"", "old old"} {
		if got, err := apply(text, []edit{{"old", "new"}}); err == nil {
			t.Errorf("%q became %q", text, got)
		}
	}
}
