package snapshot_test

import (
	"slices"
	"testing"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/snapshot"
)

// A savedWait is what one dump says of a thread that waits for a monitor.
type savedWait struct {
	line         int
	age, cpuTime time.Duration
}

func (w savedWait) dumpAt(seconds int64, ids ...uint64) *dump.Dump {
	task := dump.Task{
		Wait:  &dump.Wait{Kind: dump.WaitMonitor, Object: "0x1", Age: w.age},
		Stack: events.Stack{{Function: "Shop.pay", Line: w.line, Kind: events.AppFrame}},
	}
	identities := slices.Repeat([]dump.Identity{{CPUTime: w.cpuTime}}, len(ids))
	return &dump.Dump{Time: time.Unix(seconds, 0), Unmounted: []dump.Group{{Task: task, IDs: ids, Identities: identities}}}
}

func TestWhatShowsThatASavedTaskHasMoved(t *testing.T) {
	const interval = 300
	first := savedWait{line: 7, age: 2 * time.Minute, cpuTime: time.Second}
	for name, c := range map[string]struct {
		second    savedWait
		unchanged bool
	}{
		"nothing":                  {savedWait{7, 7 * time.Minute, time.Second}, true},
		"an age that was rounded":  {savedWait{7, 6 * time.Minute, time.Second}, true},
		"a retry of the monitor":   {savedWait{7, 7 * time.Minute, time.Second + 30*time.Millisecond}, true},
		"another line":             {savedWait{8, 7 * time.Minute, time.Second}, false},
		"an age that did not grow": {savedWait{7, 2 * time.Minute, time.Second}, false},
		"CPU time that grew":       {savedWait{7, 7 * time.Minute, 2 * time.Second}, false},
	} {
		last := c.second.dumpAt(interval, 1)
		snapshot.CompareSaved([]*dump.Dump{first.dumpAt(0, 1), last}, interval*time.Second)
		if wait := last.Unmounted[0].Task.Wait; wait.Unchanged != c.unchanged || wait.Advancing == c.unchanged {
			t.Errorf("%s: got %+v", name, wait)
		}
	}
}

func TestSavedTasksWithoutIDsAreOnlyCounted(t *testing.T) {
	var wait savedWait
	last := wait.dumpAt(10, 0, 0, 0)
	snapshot.CompareSaved([]*dump.Dump{wait.dumpAt(0, 0, 0), last}, 10*time.Second)
	growth := last.Series.Growth
	if !last.Series.Anonymous || last.Unmounted[0].Task.Wait.Unchanged ||
		len(growth) != 1 || !slices.Equal(growth[0].Counts, []int{2, 3}) {
		t.Errorf("got %+v and %+v", last.Series, last.Unmounted[0].Task.Wait)
	}
}
