package target

import (
	"context"
	"testing"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/diagnose"
	"github.com/vtdiag/vtdiag/internal/snapshot"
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
		if err := findHolders(t.Context(), program, second, func(string) {}); err != nil {
			t.Fatal(err)
		}
		diagnose.Snapshot(second.Dump)
		if (len(second.Findings) > 0) != isDeadlocked {
			t.Errorf("with the mark %d: got %+v", laterMark, second.Findings)
		}
	}
}
