package census

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/target/focus"
)

func TestADeadlockStandsAtOnceAndIsPaidForOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := (&fake{script: func(age time.Duration) []crowd {
			behind := deadlocked[0]
			behind.first, behind.tasks, behind.site = 100, uint64(min(age, 30*time.Second)/time.Second), "main.read"
			return append(deadlocked, behind)
		}}).start(t, Options{})
		if got := verdictOf(f.at(2500 * ms).latest); got != deadlockInTransfer {
			t.Fatalf("after two censuses: got %q", got)
		}
		got := f.at(10 * time.Minute)
		if len(got.stood) != 1 || got.holderSearches != 1 || got.heapSearches != 0 || got.latest.Findings[0].Affected != 30 {
			t.Errorf("got %+v", got)
		}
	})
}

// stalls returns a script in which the queue moves only once in each period.
func stalls(period time.Duration) func(time.Duration) []crowd {
	return func(age time.Duration) []crowd {
		holder, waiting := sleeper, queue
		holder.mark, waiting.mark = uint64(age/period), uint64(age/period)
		return []crowd{holder, waiting}
	}
}

func TestAStallStandsOnlyIfItLasts(t *testing.T) {
	for period, want := range map[time.Duration][]string{
		300 * ms: nil, 3 * time.Second: nil, lastingTime: nil,
		40 * time.Second: {stuckInReload}, // It is absent from only one census at a time, and so does not flap.
	} {
		synctest.Test(t, func(t *testing.T) {
			got := (&fake{script: stalls(period)}).start(t, Options{}).at(10 * time.Minute)
			if !slices.Equal(got.stood, want) || (period < time.Second && got.holderSearches+got.heapSearches > 0) {
				t.Errorf("with stalls of %s: got %+v, want %q", period, got, want)
			}
		})
	}
}

func TestBriefStallsOfOneLockAfterAnotherDoNotAddUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := (&fake{script: func(age time.Duration) (crowds []crowd) {
			for shard := range uint64(3) {
				holder, waiting := sleeper, queue
				turn := uint64((age + time.Duration(shard)*2*time.Second) / (6 * time.Second))
				holder.first, holder.mark = 1+shard, turn
				waiting.first, waiting.mark, waiting.holder, waiting.object = 100*(1+shard), turn, 1+shard, fmt.Sprint(shard)
				crowds = append(crowds, holder, waiting)
			}
			return crowds
		}}).start(t, Options{})
		if got := f.at(10 * time.Minute); len(got.stood) > 0 || got.holderSearches == 0 {
			t.Errorf("got %+v", got)
		}
	})
}

func TestAStuckLockOutlastsAMovingHolderAndACollectorAndEndsWithItsWaiters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := (&fake{script: func(age time.Duration) []crowd {
			holder, waiting := sleeper, queue
			holder.mark, waiting.object = uint64(age), fmt.Sprint("at ", age/(7*time.Second))
			if age > 20*time.Second && age/time.Second%2 == 0 {
				holder.site = "main.retry"
			}
			if age > time.Minute {
				return []crowd{holder}
			}
			return []crowd{holder, waiting}
		}}).start(t, Options{})
		got := f.at(time.Minute - 500*ms)
		if wait := got.latest.Stats.OldestLockWait; wait != 58*time.Second || got.holderSearches != 1 {
			t.Errorf("got a wait of %s, and %d searches", wait, got.holderSearches)
		}
		if message := got.latest.Findings[0].Message; !strings.HasSuffix(message, "The watch has seen this for 57s.") {
			t.Errorf("got %q", message)
		}
		got = f.at(time.Minute + 3*time.Second)
		if want := []string{stuckInReload, ""}; !slices.Equal(got.stood, want) || got.latest.Stats.OldestLockWait != 0 {
			t.Errorf("got %+v, want %q", got, want)
		}
	})
}

func TestAPoolWhoseWaitersTimeOutIsExhaustedOnlyIfItsHolderRests(t *testing.T) {
	for holderRuns, want := range map[bool][]string{false: {"warning pool-exhausted in main.reload"}, true: nil} {
		synctest.Test(t, func(t *testing.T) {
			f := (&fake{script: func(age time.Duration) []crowd {
				holder, waiting := sleeper, queue
				waiting.kind, waiting.mark, waiting.tasks = dump.WaitPool, uint64(age), uint64(10+age/time.Minute)
				if holderRuns {
					holder.mark = uint64(age)
				}
				return []crowd{holder, waiting}
			}}).start(t, Options{})
			got := f.at(90 * time.Second)
			if !slices.Equal(got.stood, want) || (got.holderSearches > 1) != holderRuns {
				t.Errorf("got %+v, want %q", got, want)
			}
			wantPools := []events.PoolStats{{Kind: "database/sql", Name: "main.read", Size: 1, InUse: 1, Waiting: 11}}
			if diff := cmp.Diff(wantPools, got.latest.Stats.Pools); diff != "" {
				t.Errorf("the pools (-want +got):\n%s", diff)
			}
		})
	}
}

func TestIdleWorkersCostOneSearchOfTheHeapAnHour(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := (&fake{heapCost: 10 * ms, script: func(age time.Duration) []crowd {
			workers := idleWorkers
			workers.tasks -= uint64(age / time.Minute % 5)
			return []crowd{workers}
		}}).start(t, Options{})
		if first, later := f.at(59*time.Minute), f.at(61*time.Minute); first.heapSearches != 1 || later.heapSearches != 2 {
			t.Errorf("got %d searches, and then %d", first.heapSearches, later.heapSearches)
		}
	})
}

func countLeaked(d *dump.Dump) (n int) {
	for task := range d.All() {
		if task.HasLeaked() {
			n++
		}
	}
	return n
}

func TestALateLeakIsFoundAndStaysMarkedUntilItsTasksMove(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := (&fake{heapCost: 500 * ms, script: func(age time.Duration) []crowd {
			leaked := crowd{first: 1, tasks: 20, site: "main.fetch", kind: dump.WaitSend, hasLeaked: true}
			if age < time.Minute {
				leaked.tasks = 0
			}
			leaked.mark = uint64(age / (10 * time.Minute))
			return []crowd{leaked, idleWorkers}
		}}).start(t, Options{})
		for _, age := range []time.Duration{time.Minute + 5*time.Second, 9 * time.Minute} {
			if got := f.at(age); countLeaked(got.latest.Dump) != 20 || got.heapSearches != 2 {
				t.Errorf("at %s: got %d leaked after %d searches", age, countLeaked(got.latest.Dump), got.heapSearches)
			}
		}
		got := f.at(11 * time.Minute)
		if want := []string{leakInFetch, ""}; countLeaked(got.latest.Dump) != 0 || !slices.Equal(got.stood, want) {
			t.Errorf("after they have run: got %d leaked tasks and %q", countLeaked(got.latest.Dump), got.stood)
		}
	})
}

func TestASearchThatDecidesNothingIsToldOfAndRepeatedAndClearsNoLeak(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := (&fake{
			heapCost:    10 * ms,
			isUndecided: func(age time.Duration) bool { return age < time.Minute || age > 2*time.Minute },
			script: func(age time.Duration) []crowd {
				tasks := uint64(20 * (1 + age/(3*time.Minute)))
				return []crowd{{first: 1, tasks: tasks, site: "main.fetch", kind: dump.WaitSend, hasLeaked: true}}
			},
		}).start(t, Options{})
		if got := f.at(time.Minute); len(got.stood) > 0 || len(got.notes) != 1 || got.heapSearches != 3 {
			t.Errorf("while undecided: got %+v", got)
		}
		if got := f.at(5 * time.Minute); !slices.Equal(got.stood, []string{leakInFetch}) || got.heapSearches < 6 {
			t.Errorf("later: got %+v", got)
		}
	})
}

func TestACensusThatFailsIsToldOfAndClearsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := (&fake{script: always(deadlocked...), fails: func(age time.Duration) error {
			if age > 5*time.Second && age < time.Minute {
				return errors.New("too many open files")
			}
			return nil
		}}).start(t, Options{})
		got := f.at(50 * time.Second)
		if got.latest.Stats != nil || len(got.notes) != 1 || !strings.Contains(got.notes[0], "too many open files") {
			t.Errorf("while it fails: got %+v", got)
		}
		got = f.at(2 * time.Minute)
		if got.latest.Stats == nil || !slices.Equal(got.stood, []string{deadlockInTransfer}) {
			t.Errorf("afterwards: got %+v", got)
		}
	})
}

func TestWaitsAreCountedByTheSitesThatAppGivesUpToTheCap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		crowds := []crowd{{first: 10_000, tasks: 9, site: "lib:billing.Export", kind: dump.WaitSelect}}
		for i := range uint64(events.MaxNames + 4) {
			crowds = append(crowds, crowd{first: 1 + i, tasks: 1, site: fmt.Sprint("main.f", i), kind: dump.WaitSleep})
		}
		f := (&fake{script: always(crowds...)}).start(t, Options{App: focus.App{"billing."}})
		got := f.at(3 * time.Second).latest.Stats.Waits
		want := []events.WaitStats{
			{Kind: "select", Site: "billing.Export", Tasks: 9}, {Kind: "sleep", Site: events.Other, Tasks: 5},
		}
		if len(got) != events.MaxNames+1 || !slices.Equal(got[:2], want) {
			t.Errorf("got %d waits that begin with %+v, want %+v", len(got), got[:2], want)
		}
	})
}

func TestNoTaskIsGivenMoreThanItsAge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := (&fake{script: func(age time.Duration) []crowd {
			waiting := queue
			waiting.tasks = uint64(age / time.Second) // One more comes with each census.
			return []crowd{waiting}
		}}).start(t, Options{})
		for task := range f.at(time.Minute + 500*ms).latest.Dump.All() {
			seen := time.Duration(queue.first+59-task.ID) * time.Second
			if task.Wait.Age > seen || task.Wait.Age < seen/2 {
				t.Errorf("task %d was seen to wait for %s, and has an age of %s", task.ID, seen, task.Wait.Age)
			}
		}
	})
}
