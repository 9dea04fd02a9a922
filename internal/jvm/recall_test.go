//go:build linux

package jvm

import (
	"context"
	"path/filepath"
	"reflect"
	"strconv"
	"sync"
	"testing"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/snapshot"
	"github.com/vtdiag/vtdiag/internal/testtarget"
	"github.com/vtdiag/vtdiag/internal/watch/poll"
)

// shiftTasks is how many virtual threads Shifts.java has between its steps, each of which starts shiftStarts.
const shiftTasks, shiftStarts = 3050, 1100

func startShifts(t *testing.T, jdk testtarget.JDK, collector string) *testtarget.Process {
	t.Helper()
	// With the counters in private memory, a JVM that is killed leaves no file.
	return testtarget.Start(t, jdk.Tool("java"), "-XX:+PerfDisableSharedMem", "-XX:+Use"+collector+"GC",
		"-Xms128m", "-Xmn32m", "-XX:TieredStopAtLevel=1", filepath.Join("testdata", "Shifts.java"))
}

// A markedTask is all that a look says of a task.
type markedTask struct {
	dump.Task
	mark uint64
}

func virtualThreads(t *testing.T, look *snapshot.Look) map[uint64]markedTask {
	t.Helper()
	marks, tasks := map[uint64]uint64{}, map[uint64]markedTask{}
	for _, mark := range look.Marks {
		marks[mark.Task] = mark.Wait
	}
	for task := range look.All() {
		if _, isListed := tasks[task.ID]; isListed {
			t.Fatalf("task %d is listed twice", task.ID)
		}
		if task.Kind == "" {
			tasks[task.ID] = markedTask{task, marks[task.ID]}
		}
	}
	return tasks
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

// checkAgainstFullLook compares a look of p with one that has the same trail, and no memos.
func checkAgainstFullLook(t *testing.T, p *Process) {
	t.Helper()
	full := &Process{kernel: p.kernel, vm: p.vm}
	full.trail.Store(p.trail.Load())
	got, want := virtualThreads(t, look(t, p)), virtualThreads(t, look(t, full))
	if len(got) != shiftTasks || len(want) != shiftTasks {
		t.Fatalf("got %d tasks, and %d without memos; want %d", len(got), len(want), shiftTasks)
	}
	for id, task := range want {
		if !reflect.DeepEqual(got[id], task) {
			t.Fatalf("got %+v in %+v,\nwant %+v in %+v", got[id], got[id].Wait, task, task.Wait)
		}
	}
}

func TestARepeatedLookIsAFreshOneUnderChurn(t *testing.T) {
	t.Parallel()
	for i, jdk := range testtarget.LTSJDKs(t) {
		collector := []string{"Serial", "G1"}[i%2]
		t.Run(collector, func(t *testing.T) {
			t.Parallel()
			target := startShifts(t, jdk, collector)
			// One sees only the outcome of each step, and the other what happens within it.
			between, during := open(t, target), open(t, target)
			look(t, between)
			recalled := 0
			for range 6 {
				lookDuring(t, during, func() { target.Step(t) })
				target.Settle(t, 0)
				checkAgainstFullLook(t, between)
				checkAgainstFullLook(t, during)
				recalled += between.recollection.Load().holding
			}
			if recalled < shiftTasks/2 {
				t.Errorf("only %d memos have held in all", recalled)
			}
		})
	}
}

func TestStartedCountsVirtualThreadsOnly(t *testing.T) {
	t.Parallel()
	for _, jdk := range testtarget.LTSJDKs(t) {
		t.Run(strconv.Itoa(jdk.Release), func(t *testing.T) {
			t.Parallel()
			target := startShifts(t, jdk, "Serial")
			p := open(t, target)
			// The JVM has some Threads that it has not started, such as those for spare compilers.
			const unstarted = 16
			for step := range uint64(3) {
				target.Settle(t, 0)
				source := p.Source(t.Context(), poll.Options{Sink: new(noteSink)})
				_, err := source.Poll(t.Context())
				check(t, err)
				want := shiftTasks + step*shiftStarts
				for _, got := range []dump.Summary{source.Review(t.Context()).Summary, look(t, p).Summary} {
					if got.Tasks != shiftTasks || got.Memory.Used == 0 ||
						got.Started < want-unstarted || got.Started > want+unstarted {
						t.Errorf("after %d steps got %+v, want %d tasks of %d started", step, got, shiftTasks, want)
					}
				}
				source.Close()
				target.Step(t)
			}
		})
	}
}
