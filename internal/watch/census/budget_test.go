package census

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/vtdiag/vtdiag/dump"
)

// credit is the most that a budget gives beyond its share.
const credit = time.Duration(purposes) * (reserve + gift)

func TestTheIntervalFollowsTheCost(t *testing.T) {
	for cost, want := range map[time.Duration]time.Duration{
		ms: time.Second, 50 * ms: 5 * time.Second, 300 * ms: 30 * time.Second,
	} {
		synctest.Test(t, func(t *testing.T) {
			got := (&fake{script: always(sleeper), lookCost: cost}).start(t, Options{}).at(10 * time.Minute)
			wantLooks := int(10*time.Minute/(want+cost)) + 1
			if got.latest.Stats.Interval != want || got.looks < wantLooks-2 || got.looks > wantLooks+1 {
				t.Errorf("at a cost of %s: got %d looks, %s apart, want about %d, %s apart",
					cost, got.looks, got.latest.Stats.Interval, wantLooks, want)
			}
		})
	}
}

// restless returns a script that always gives a reason for both kinds of search.
func restless(age time.Duration) []crowd {
	stalled, workers := queue, idleWorkers
	stalled.mark, workers.tasks = uint64(age/(4*time.Minute)), uint64(age/time.Minute)
	return []crowd{sleeper, stalled, workers}
}

func TestManyProgramsShareOneBudget(t *testing.T) {
	const length = time.Hour
	synctest.Test(t, func(t *testing.T) {
		budget := newBudget()
		large := (&fake{script: restless, lookCost: 300 * ms}).start(t, Options{Budget: budget})
		fakes := []*fake{large}
		for range 19 {
			small := &fake{script: restless, lookCost: 3 * ms, holdersCost: 100 * ms, heapCost: time.Second}
			fakes = append(fakes, small.start(t, Options{Budget: budget}))
		}
		var spent time.Duration
		for _, f := range fakes {
			spent += f.at(length).spent
		}
		if allowed := time.Duration(share * float64(length)); spent > allowed+credit || spent < allowed*3/4 {
			t.Errorf("spent %s of %s", spent, allowed)
		}
		if small, large := fakes[1].at(length).looks, large.at(length).looks; small < 4*large || large < 15 {
			t.Errorf("a small program had %d looks, and the large one %d", small, large)
		}
	})
}

func TestManyNewProgramsCauseNoBurst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget := newBudget()
		var fakes []*fake
		for range 100 {
			fakes = append(fakes, (&fake{script: always(sleeper), lookCost: 10 * ms}).start(t, Options{Budget: budget}))
		}
		var spent time.Duration
		for _, f := range fakes {
			spent += f.at(11 * time.Second).spent
		}
		if allowed := time.Duration(burstShare * float64(10*time.Second)); spent > allowed || spent < allowed/2 {
			t.Errorf("spent %s of %s", spent, allowed)
		}
	})
}

func TestAProgramThatHasEndedLeavesItsShare(t *testing.T) {
	var budget Budget
	first, second := budget.join(), budget.join()
	first.period(20 * ms)
	shared := second.period(20 * ms)
	first.leave()
	if alone := second.period(20 * ms); shared != 4*time.Second || alone != 2*time.Second {
		t.Errorf("got a rest of %s beside the other, and of %s alone", shared, alone)
	}
}

func TestTheCreditGivesVerdictsOnALargeProgramWithinHalfAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &fake{script: always(append(deadlocked, sleeper, queue)...), lookCost: 300 * ms, holdersCost: 200 * ms}
		got := verdictOf(f.start(t, Options{}).at(30 * time.Second).latest)
		if want := deadlockInTransfer + ", " + stuckInReload; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestACostlyHeapPutsOffNoDeadlock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := (&fake{lookCost: ms, heapCost: heapTime, script: func(age time.Duration) []crowd {
			if age < time.Minute {
				return []crowd{idleWorkers}
			}
			return append(deadlocked, idleWorkers)
		}}).start(t, Options{})
		got := f.at(time.Minute + 3*time.Second)
		if got.heapSearches != 1 || verdictOf(got.latest) != deadlockInTransfer {
			t.Errorf("got %q after %d searches of the heap", verdictOf(got.latest), got.heapSearches)
		}
	})
}

func TestHoldersThatTheBudgetPutsOffAreToldOfAndNotCalledMissing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget := newBudget()
		budget.charge(closerLooks, reserve+gift+time.Second) // That takes 400 s to repay.
		f := (&fake{script: always(sleeper, queue)}).start(t, Options{Budget: budget})
		if got := f.at(5 * time.Minute); len(got.latest.Findings) > 0 || got.holderSearches > 0 || len(got.notes) != 1 {
			t.Errorf("without credit: got %+v", got)
		}
		if got := f.at(8 * time.Minute).stood; !slices.Equal(got, []string{stuckInReload}) {
			t.Errorf("with credit: got %q", got)
		}
	})
}

func TestAProgramThatHangsHoldsUpTheOthersOnlyForATurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget := newBudget()
		(&fake{script: always(), lookCost: time.Minute}).start(t, Options{Budget: budget})
		time.Sleep(ms)
		other := (&fake{script: always(deadlocked...)}).start(t, Options{Budget: budget})
		if got := other.at(maxTurn).looks; got > 0 {
			t.Errorf("got %d looks during the turn of the other", got)
		}
		if got := other.at(maxTurn + 3*time.Second).latest.Findings; len(got) != 1 || got[0].Kind != dump.Deadlock {
			t.Errorf("got %+v", got)
		}
	})
}
