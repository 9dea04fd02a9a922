package snapshot_test

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/snapshot"
)

// A lockWait is the wait of one task in one look. Equal ones have equal marks.
type lockWait struct{ Lock, Turn uint64 }

// lookAt returns a look in which lock n is called names[n].
func lookAt(waits map[uint64]lockWait, names string) *snapshot.Look {
	look := &snapshot.Look{Dump: new(dump.Dump)}
	var groups snapshot.Groups[uint64]
	for task, w := range waits {
		common := dump.Task{Wait: &dump.Wait{Kind: dump.WaitMutex, Object: names[w.Lock : w.Lock+1]}}
		groups.At(w.Lock, func() dump.Task { return common }).Add(task, &dump.Identity{Name: string(rune('a' + task))})
		look.Marks = append(look.Marks, snapshot.Mark{Task: task, Wait: w.Lock<<8 | w.Turn})
	}
	look.Unmounted = groups.AppendTo(nil)
	return look
}

func TestCompareSaysWhichWaitsLastAndWhichLocksAdvance(t *testing.T) {
	anyWait := rapid.Custom(func(t *rapid.T) lockWait {
		return lockWait{rapid.Uint64Range(0, 1).Draw(t, "lock"), rapid.Uint64Range(0, 1).Draw(t, "turn")}
	})
	anyWaits := rapid.MapOf(rapid.Uint64Range(1, 6), anyWait)
	rapid.Check(t, func(t *rapid.T) {
		before, after := anyWaits.Draw(t, "before"), anyWaits.Draw(t, "after")
		hasMoved := rapid.Bool().Draw(t, "a collector has moved the locks")
		later := lookAt(after, map[bool]string{false: "AB", true: "CD"}[hasMoved])
		snapshot.Compare(lookAt(before, "AB").AsEarlier(), later, time.Second)

		hasLost, hasKept := map[uint64]bool{}, map[uint64]bool{}
		for task, w := range before {
			if now, waits := after[task]; waits && now == w {
				hasKept[w.Lock] = true
			} else {
				hasLost[w.Lock] = true
			}
		}
		listed := 0
		for task := range later.All() {
			listed++
			w := after[task.ID]
			earlier, waited := before[task.ID]
			// Nothing identifies a lock that has moved and has only new waiters.
			isAdvancing := hasLost[w.Lock] && (!hasMoved || hasKept[w.Lock])
			if task.Wait.Unchanged != (waited && earlier == w) || task.Wait.Advancing != isAdvancing ||
				task.Name != string(rune('a'+task.ID)) {
				t.Fatalf("task %d, %q, has %#v", task.ID, task.Name, task.Wait)
			}
		}
		if listed != len(after) || later.Interval != time.Second {
			t.Fatalf("got %+v", later.Dump)
		}
	})
}

func TestCompareAgesOnlyThePinsThatLast(t *testing.T) {
	shared := new(dump.Pin)
	look := func(second uint64) *snapshot.Look {
		d := &dump.Dump{Tasks: []dump.Task{{ID: 1, Pin: shared}, {ID: 2, Pin: shared}}}
		return &snapshot.Look{Dump: d, Marks: []snapshot.Mark{{Task: 1}, {Task: 2, Wait: second}}}
	}
	later := look(2)
	snapshot.Compare(look(1), later, time.Second)
	if first, second := later.Tasks[0].Pin, later.Tasks[1].Pin; first.Age != time.Second || second.Age != 0 {
		t.Errorf("got %+v and %+v", first, second)
	}
}

func TestConfirmTakesBackWhatHasMovedSince(t *testing.T) {
	waits := map[uint64]lockWait{1: {Lock: 0}, 2: {Lock: 0}, 3: {Lock: 1}}
	second := lookAt(waits, "AB")
	snapshot.Compare(lookAt(waits, "AB"), second, time.Second)
	delete(waits, 1) // It has got the lock.
	snapshot.Confirm(second, lookAt(waits, "CD"))
	for task := range second.All() {
		if task.Wait.Unchanged != (task.ID != 1) || task.Wait.Advancing != (task.ID != 3) {
			t.Errorf("task %d has %#v", task.ID, task.Wait)
		}
	}
}
