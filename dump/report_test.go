package dump_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
)

func reportOf(t *testing.T, d *dump.Dump) string {
	t.Helper()
	var out strings.Builder
	if err := d.WriteReport(&out, dump.TextOptions{}); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// waiting returns a group of n tasks, with the ids from first on, that wait in a function of the application.
func waiting(first uint64, n int, function string, wait dump.Wait) dump.Group {
	group := dump.Group{Task: dump.Task{Wait: &wait, Stack: events.Stack{
		{Function: "runtime.park", Kind: events.RuntimeFrame},
		{Function: "sync.Wait", Kind: events.RuntimeFrame},
		{Function: function, Kind: events.AppFrame},
	}}}
	for i := range uint64(n) {
		group.IDs = append(group.IDs, first+i)
	}
	return group
}

func TestAReportHasTheCauseItsStackTheOtherTasksAndItsLimits(t *testing.T) {
	d := &dump.Dump{
		Process: dump.Process{Runtime: dump.Go}, Interval: time.Second, Notes: []string{"A \x1b note."},
		Findings: []dump.Finding{{
			Kind: dump.StuckLock, Severity: dump.Critical, Message: "Stuck.", Details: []string{"who"}, Remedy: "Mend it.",
			Culprits: []uint64{1}, Objects: []string{"a"},
		}, {Kind: dump.LongPin, Severity: dump.Info, Site: "main.read"}},
		Unmounted: []dump.Group{
			waiting(1, 3, "main.nap", dump.Wait{Kind: dump.WaitSleep}),
			waiting(10, 50, "main.behind", dump.Wait{Kind: dump.WaitMutex, Object: "a"}),
			waiting(100, 7, "main.busy", dump.Wait{Kind: dump.WaitMutex, Object: "b", Advancing: true}),
			waiting(200, 1200, "main.work", dump.Wait{Kind: dump.WaitReceive, Detail: "chan int"}),
		},
	}
	const want = `critical stuck-lock: Stuck.
  who
  Remedy: Mend it.

info: long-pin in main.read. This may be intended; -format json has the details.

task 1, sleeping:
    sync.Wait
  > main.nap

Other tasks:
  1,200 waiting to receive in main.work: chan int
      7 waiting for a mutex in main.busy; waiters come and go
      2 sleeping in main.nap

Process: Go
Examined: 1,260 tasks, twice, 1s apart.
Not examined: stalls of less than 1s, and leaks.
Note: A \x1b note.
`
	if diff := cmp.Diff(want, reportOf(t, d)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestAReportOfOneLookSaysWhatItCannotTell(t *testing.T) {
	asleep := []dump.Group{waiting(1, 3, "main.nap", dump.Wait{Kind: dump.WaitSleep})}
	for phrase, d := range map[string]dump.Dump{
		"97 tasks that the dump does not list": {Unmounted: asleep, Summary: dump.Summary{Tasks: 100}},
		"what the tasks wait for":              {Unmounted: []dump.Group{{IDs: []uint64{1}}}},
		"deadlocks, and whether locks":         {Unmounted: asleep},
		"whether locks":                        {Unmounted: asleep, FromRuntime: true},
	} {
		text := reportOf(t, &d)
		if !strings.HasPrefix(text, "No findings in this one look") || !strings.Contains(text, "Not examined: "+phrase) {
			t.Errorf("the report lacks %q:\n%s", phrase, text)
		}
	}
}

func TestAReportFoldsEqualScopeTrees(t *testing.T) {
	parents := waiting(1, 100, "main.home", dump.Wait{Kind: dump.WaitGroup})
	children := waiting(101, 100, "main.balances", dump.Wait{Kind: dump.WaitSleep})
	for id := range uint64(100) {
		parents.Identities = append(parents.Identities, dump.Identity{Scopes: []dump.Scope{{ID: id + 1, Name: "home"}}})
		child := dump.Scope{ID: id + 101, Name: "balances", Parent: id + 1}
		children.Identities = append(children.Identities, dump.Identity{Scopes: []dump.Scope{child}})
	}
	text := reportOf(t, &dump.Dump{Unmounted: []dump.Group{parents, children}})
	if !strings.Contains(text, "Scopes:\n  100 × home → balances: 100 sleeping\n\n") {
		t.Errorf("got:\n%s", text)
	}
}

func TestAReportKeepsTheSiteAndTheMonitorsOfADeepStack(t *testing.T) {
	var stack events.Stack
	for i := range 100 {
		stack = append(stack, events.Frame{Function: fmt.Sprint("frame", i), Kind: events.LibraryFrame})
	}
	stack[40].Kind, stack[70].Monitors = events.AppFrame, 1
	text := reportOf(t, &dump.Dump{
		Findings: []dump.Finding{{Severity: dump.Warning, Culprits: []uint64{1}}},
		Tasks:    []dump.Task{{ID: 1, Stack: stack}},
	})
	for _, phrase := range []string{
		"frame0\n", "… 35 frames\n", "> frame40\n", "frame70 <== monitors:1\n    … 29 frames",
	} {
		if !strings.Contains(text, phrase) {
			t.Errorf("the report lacks %q:\n%s", phrase, text)
		}
	}
}
