//go:build linux

package golang

import (
	"context"
	"reflect"
	"strconv"
	"sync"
	"testing"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/snapshot"
	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// A markedTask is all that a look says of a task.
type markedTask struct {
	dump.Task
	mark uint64
}

// labelledTasks returns the tasks that have the label "case", by their ids.
func labelledTasks(t *testing.T, look *snapshot.Look) map[uint64]markedTask {
	t.Helper()
	marks, tasks := map[uint64]uint64{}, map[uint64]markedTask{}
	for _, mark := range look.Marks {
		marks[mark.Task] = mark.Wait
	}
	for task := range look.All() {
		if _, isListed := tasks[task.ID]; isListed {
			t.Fatalf("task %d is listed twice", task.ID)
		}
		if task.Labels["case"] != "" {
			tasks[task.ID] = markedTask{task, marks[task.ID]}
		}
	}
	return tasks
}

func countMemos(p *Process) (n int) {
	for _, m := range p.recollection.Load().memos {
		if m.stamp != 0 {
			n++
		}
	}
	return n
}

// lookDuring takes one look after another while do runs.
func lookDuring(t *testing.T, p *Process, do func()) {
	ctx, stop := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	defer wg.Wait()
	defer stop()
	wg.Go(func() {
		for ctx.Err() == nil {
			if _, err := p.Look(t.Context()); err != nil {
				t.Error(err)
				return
			}
		}
	})
	do()
}

func TestARepeatedLookIsAFreshOneUnderChurn(t *testing.T) {
	t.Parallel()
	for _, toolchain := range testtarget.Toolchains(t) {
		t.Run(toolchain.Version, func(t *testing.T) {
			t.Parallel()
			target := testtarget.Start(t, testtarget.Build(t, testtarget.Options{Toolchain: toolchain}), "shifts")
			// One sees only the outcome of each step, and the other what happens within it.
			between, during := openProcess(t, target.PID), openProcess(t, target.PID)
			before := labelledTasks(t, takeLook(t, between))
			for step := 1; step <= 6; step++ {
				if n := countMemos(between); n < 400 {
					t.Fatalf("before step %d only %d goroutines have memos", step, n)
				}
				lookDuring(t, during, func() { target.Step(t) })
				want := labelledTasks(t, takeLook(t, openProcess(t, target.PID)))
				for _, p := range []*Process{between, during} {
					checkSameTasks(t, labelledTasks(t, takeLook(t, p)), want)
				}
				// In each step 20 workers come back to their waits, and 20 go to another.
				moved := 0
				for id, task := range want {
					if earlier, ok := before[id]; ok && earlier.mark != task.mark {
						moved++
					}
				}
				if moved != 40 {
					t.Errorf("in step %d, %d tasks got new marks, want 40", step, moved)
				}
				before = want
			}
		})
	}
}

func checkSameTasks(t *testing.T, got, want map[uint64]markedTask) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("got %d tasks, want %d", len(got), len(want))
	}
	for id, task := range want {
		if !reflect.DeepEqual(got[id], task) {
			t.Fatalf("got %+v in %+v,\nwant %+v in %+v", got[id], got[id].Wait, task, task.Wait)
		}
	}
}

func TestAMemoSparesTheStackForABoundedNumberOfLooks(t *testing.T) {
	t.Parallel()
	v := startVictim(t, "shifts")
	p := v.Process
	if _, err := p.Dump(t.Context(), true); err != nil || p.recollection.Load() != nil {
		t.Fatalf("a dump has left memos, or failed with %v", err)
	}
	tasks := labelledTasks(t, takeLook(t, p))
	var worker g
	for i, g := range v.readGs(v.allGoroutines(), nil) {
		if p.recollection.Load().memos[i].stamp != 0 && tasks[g.id].Labels["case"] == "worker" {
			worker = g
		}
	}
	// No program can change the stack of a goroutine that does not run, so only a test can make a memo stale.
	for addr := worker.sp; addr < worker.top; addr += wordSize {
		v.poke(t, addr, 1)
	}
	looks := 1
	for looks <= memoLifetime && labelledTasks(t, takeLook(t, p))[worker.id].Stack != nil {
		looks++
	}
	if looks == 1 || looks > memoLifetime {
		t.Errorf("look %d has read the stack again, want one from 2 to %d", looks, memoLifetime)
	}
}

func TestAHolderIsFoundFarIntoACrowd(t *testing.T) {
	t.Parallel()
	target := testtarget.Start(t, testtarget.Build(t, testtarget.Options{}), "holder-in-crowd")
	p := openProcess(t, target.PID)
	d := takeLook(t, p).Dump
	all := p.newReader().allGoroutines()
	if few, _ := p.thinCrowds(all, examplesPerTrace); len(few) > len(all)*2/3 {
		t.Fatalf("%d of %d goroutines are left after thinning", len(few), len(all))
	}
	if err := p.Explain(t.Context(), d); err != nil {
		t.Fatal(err)
	}
	holders, want := namedTasks(d)["waiter"].Wait.Holders, target.Detail(t, "holder")
	if len(holders) != 1 || strconv.FormatUint(holders[0].Task, 10) != want {
		t.Errorf("got the holders %+v, want task %s", holders, want)
	}
}
