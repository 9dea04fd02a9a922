package diagnose_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/diagnose"
)

// The fixtures are made by TestRecordLeaks.
func TestEachFixtureOfLeaksGetsItsScenariosDiagnosis(t *testing.T) {
	for name, findings := range map[string][]string{
		"go-chan-leak":     {"warning task-leak main.askOnce.func1, culprits 5000"},
		"go-leak-mixed":    {"critical deadlock main.shipBox, culprits 1, affected 31"},
		"go-leak-rotating": nil,
	} {
		if diff := cmp.Diff(findings, describe(readFixture(t, name+".why.json"))); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestEveryLeakIsNamedOnceHoweverSmall(t *testing.T) {
	d := readFixture(t, "go-leak-cases.why.json")
	leaked := 0
	for task := range d.All() {
		named := 0
		for _, f := range d.Findings {
			if f.Severity != dump.Info {
				t.Fatalf("a few leaks raise %+v", f)
			}
			if slices.Contains(f.Culprits, task.ID) || (task.Wait != nil && slices.Contains(f.Objects, task.Wait.Object)) {
				named++
			}
		}
		if task.HasLeaked() {
			leaked++
		}
		if task.HasLeaked() != (named == 1) {
			t.Errorf("task %d with the wait %+v is named by %d findings", task.ID, task.Wait, named)
		}
	}
	if leaked != 13 {
		t.Errorf("%d tasks have leaked, want the scenario's 13", leaked)
	}
}

func leaked(wait dump.Wait, certainty dump.Certainty) dump.Wait {
	wait.Leak = dump.Leak{Certainty: certainty, StackBytes: 4096}
	return wait
}

func TestALeakIsWeighedAndWorded(t *testing.T) {
	send, receive := still(dump.WaitSend, ""), still(dump.WaitReceive, "")
	inCycle := func(certainty dump.Certainty) dump.Wait {
		wait := leaked(send, certainty)
		wait.Leak.InCycle = true
		return wait
	}
	behind := func(n int, holder dump.Wait) *scene {
		return newScene().add(1, "hold", holder).add(n, "lock", leaked(mutex("m", 1), holder.Leak.Certainty))
	}
	lockEach := newScene()
	for i := range 10 {
		lockEach.add(1, "lock", leaked(mutex(fmt.Sprint(i)), dump.Proven))
	}
	for _, c := range []struct {
		scene           *scene
		verdict, phrase string
	}{
		{newScene().add(100, "f", send), "", ""},
		{newScene().add(1, "main.main", leaked(receive, dump.Proven)), "", ""},
		{newScene().add(1, "main.main", leaked(send, dump.Proven)), "info task-leak main.main[1]", "1 task has leaked"},
		{newScene().add(9, "f", leaked(send, dump.Proven)), "info task-leak f", "in f (a.go:7), with 36 KiB of stack"},
		{newScene().add(10, "f", leaked(send, dump.Probable)), "warning task-leak f", "10 tasks have probably leaked"},
		{behind(1, inCycle(dump.Inferred)), "critical deadlock hold[1] +1", ", and only a task that needs this mutex"},
		{behind(1, inCycle(dump.Probable)), "warning deadlock hold[1] +1", ", and probably only a task"},
		{behind(3, leaked(send, dump.Proven)), "warning stuck-lock hold[1] +3", ". Nothing that can still run can release"},
		{behind(1, leaked(send, dump.Probable)), "info stuck-lock hold[1] +1", "Probably nothing"},
		{lockEach, "warning stuck-lock [] +10", "Nothing that can still run can release"},
	} {
		c.scene.LeakSearch = new(dump.LeakSearch)
		got := c.scene.verdict()
		if c.verdict == "" && got == "" {
			continue
		}
		if len(c.scene.Findings) != 1 || !strings.HasPrefix(got, c.verdict) || c.verdict == "" ||
			!strings.Contains(c.scene.Findings[0].Message, c.phrase) {
			t.Errorf("got %q from %+v, want %q with %q", got, c.scene.Findings, c.verdict, c.phrase)
		}
	}
}

func TestSuspectsOfALeakHaveStoodStillAndAreNotExplained(t *testing.T) {
	receive := still(dump.WaitReceive, "")
	noCases := func(d *dump.Dump) { d.Unmounted[len(d.Unmounted)-1].Task.State = "select (no cases)" }
	s := newScene().add(1, "main.main", receive).add(1, "work", receive).add(1, "work", moved(receive)).
		add(1, "nap", asleep).add(1, "idle", still(dump.WaitSelect, "")).with(noCases).
		add(1, "cycle", mutex("a", 6)).add(1, "behind", mutex("a", 6)).
		add(1, "hold", still(dump.WaitSelect, "")).with(noCases).add(1, "standby", mutex("b", 8))
	var got []uint64
	for _, group := range diagnose.LeakSuspects(&s.Dump) {
		got = append(got, group.IDs...)
	}
	if want := []uint64{2, 8, 9}; !slices.Equal(got, want) {
		t.Errorf("got the tasks %v, want %v", got, want)
	}
}
