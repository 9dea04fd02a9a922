package target

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/diagnose"
	"github.com/vtdiag/vtdiag/internal/snapshot"
	"github.com/vtdiag/vtdiag/internal/target/focus"
)

// A selfLocker has one task that waits for a mutex, and is then found to hold it.
type selfLocker struct {
	Program
	mark uint64
}

func (p *selfLocker) Look(context.Context) (*snapshot.Look, error) {
	task := dump.Task{Wait: &dump.Wait{Kind: dump.WaitMutex, Object: "a"}}
	d := &dump.Dump{Unmounted: []dump.Group{{Task: task, IDs: []uint64{1}}}}
	return &snapshot.Look{Dump: d, Marks: []snapshot.Mark{{Task: 1, Wait: p.mark}}}, nil
}

func (*selfLocker) Explain(_ context.Context, d *dump.Dump) error {
	d.Unmounted[0].Task.Wait.Holders = []dump.Holder{{Task: 1}}
	return nil
}

func TestAWaiterThatGetsItsLockAfterTheSecondLookIsNotDeadlocked(t *testing.T) {
	for laterMark, isDeadlocked := range []bool{true, false} {
		program := new(selfLocker)
		first, _ := program.Look(t.Context())
		second, _ := program.Look(t.Context())
		snapshot.Compare(first, second, time.Second)
		program.mark = uint64(laterMark)
		series := Series{program: program, last: second}
		if err := series.FindHolders(t.Context(), func(string) {}); err != nil {
			t.Fatal(err)
		}
		diagnose.Snapshot(second.Dump)
		if (len(second.Findings) > 0) != isDeadlocked {
			t.Errorf("with the mark %d: got %+v", laterMark, second.Findings)
		}
	}
}

// stuckBehind returns a dump in which task 1 holds a lock, and three tasks wait for it within two libraries.
func stuckBehind(holder dump.TaskKind) *dump.Dump {
	waiter := dump.Task{
		Wait: &dump.Wait{Kind: dump.WaitMutex, Object: "a", Unchanged: true, Holders: []dump.Holder{{Task: 1}}},
		Stack: events.Stack{
			{Function: "cache.Get", Kind: events.LibraryFrame}, {Function: "billing.Export", Kind: events.LibraryFrame},
		},
	}
	return &dump.Dump{Interval: time.Second, Unmounted: []dump.Group{
		{Task: dump.Task{Kind: holder}, IDs: []uint64{1, 2}}, {Task: waiter, IDs: []uint64{3, 4, 5}},
	}}
}

func TestAppRemakesAFindingAboutWaiters(t *testing.T) {
	d := stuckBehind("")
	for _, c := range []struct {
		app  focus.App
		site string
	}{{nil, "in cache.Get"}, {focus.App{"billing."}, "in billing.Export"}} {
		DumpOptions{All: true, App: c.app}.Apply(d)
		if len(d.Findings) != 1 || !strings.Contains(strings.Join(d.Findings[0].Details, "\n"), c.site) {
			t.Errorf("with %q: got %+v, want one finding with waiters %s", c.app, d.Findings, c.site)
		}
	}
}

func TestAPlainDumpKeepsOnlyAPlatformThreadThatIsACulprit(t *testing.T) {
	for kind, want := range map[dump.TaskKind][]uint64{"": nil, dump.PlatformThread: {1}} {
		d := stuckBehind(kind)
		DumpOptions{}.Apply(d)
		var got []uint64
		for task := range d.All() {
			got = append(got, task.ID)
		}
		if !slices.Equal(got, want) {
			t.Errorf("with a holder of the kind %q: got the tasks %v", kind, got)
		}
	}
}
