//go:build linux

package jvm

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/proc"
	"github.com/vtdiag/vtdiag/internal/snapshot"
	"github.com/vtdiag/vtdiag/internal/testtarget"
)

func open(t *testing.T, target *testtarget.Process) *Process {
	t.Helper()
	k, err := proc.Open(target.PID)
	check(t, err)
	t.Cleanup(k.Close)
	p, err := Open(k)
	check(t, err)
	return p
}

func look(t *testing.T, p *Process) *snapshot.Look {
	t.Helper()
	l, err := p.Look(t.Context())
	check(t, err)
	return l
}

func tasksOf(t *testing.T, d *dump.Dump) map[uint64]dump.Task {
	t.Helper()
	tasks := map[uint64]dump.Task{}
	for task := range d.All() {
		if _, isListed := tasks[task.ID]; isListed {
			t.Errorf("task %d is listed twice", task.ID)
		}
		tasks[task.ID] = task
	}
	return tasks
}

// A recordedWait is a line of the record that Waits.java writes, without its id and its label.
type recordedWait struct{ Name, Kind, Holders, Site, Peer string }

func asRecorded(task dump.Task) recordedWait {
	got := recordedWait{Name: task.Name}
	if task.Wait == nil {
		return got
	}
	got.Kind, got.Peer = string(task.Wait.Kind), task.Wait.Peer
	var ids []uint64
	for _, holder := range task.Wait.Holders {
		ids = append(ids, holder.Task)
		if site := holder.Site; site.Function != "" {
			got.Site = fmt.Sprint(site.Function, ":", site.Line)
		}
	}
	slices.Sort(ids)
	got.Holders = strings.ReplaceAll(strings.Trim(fmt.Sprint(ids), "[]"), " ", ",")
	return got
}

// objectLabels checks that the program's labels and a dump's objects stand for each other.
type objectLabels struct{ byObject, objects map[string]string }

func newObjectLabels() objectLabels { return objectLabels{map[string]string{}, map[string]string{}} }

func (l objectLabels) add(t *testing.T, label string, task dump.Task) {
	t.Helper()
	object := task.Wait.Object
	if _, ok := l.objects[label]; !ok {
		l.objects[label] = object
	}
	if _, ok := l.byObject[object]; !ok {
		l.byObject[object] = label
	}
	if object == "" || l.objects[label] != object || l.byObject[object] != label {
		t.Fatalf("%q waits for %q, which is named %q; the names are %v", task.Name, label, object, l.objects)
	}
}

// wantRecordedWaits compares a dump that has been explained with the record.
func wantRecordedWaits(t *testing.T, d *dump.Dump, file string) {
	t.Helper()
	record, err := os.ReadFile(file)
	check(t, err)
	tasks, labels := tasksOf(t, d), newObjectLabels()
	for line := range strings.Lines(string(record)) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		id, err := strconv.ParseUint(fields[0], 10, 64)
		check(t, err)
		task, label := tasks[id], fields[3]
		want := recordedWait{fields[1], fields[2], fields[4], fields[5], fields[6]}
		if diff := cmp.Diff(want, asRecorded(task)); diff != "" {
			t.Errorf("the wait of %q (-want +got):\n%s%v", want.Name, diff, task.Stack)
			continue
		}
		if !task.Wait.Unchanged || task.Wait.Advancing {
			t.Errorf("%q has not moved, but its wait is %+v", task.Name, task.Wait)
		}
		if label != "" {
			labels.add(t, label, task)
		}
	}
	if len(labels.objects) == 0 {
		t.Error("the record is empty")
	}
	isEnded := func(note string) bool { return strings.Contains(note, "has ended without releasing the ReentrantLock") }
	if len(d.Notes) != 2 || !isEnded(d.Notes[0]) || !isEnded(d.Notes[1]) {
		t.Errorf("want a note for each forgotten lock, got %q", d.Notes)
	}
	if len(d.Pools) != 2 || d.Pools[0].Kind != "Semaphore" || d.Pools[0].Waiting != 1 {
		t.Errorf("want the two semaphores, got %+v", d.Pools)
	}
}

// compiled has C2 compile the frames whose variables are read.
var compiled = []string{
	"-XX:TieredStopAtLevel=4", "-XX:-TieredCompilation", "-Xcomp", "-XX:CompileCommand=quiet",
	"-XX:CompileCommand=compileonly,Waits::hold*", "-XX:CompileCommand=compileonly,Waits::notifyAndHold",
	"-XX:CompileCommand=compileonly,sun.nio.ch.Poller::poll*",
	"-XX:CompileCommand=compileonly,jdk.internal.net.http.HttpClientImpl::send",
}

func TestEachWaitAndHolderIsAsTheProgramRecords(t *testing.T) {
	t.Parallel()
	run := func(jdk testtarget.JDK, name string, options ...string) {
		t.Run(fmt.Sprint(jdk.Release, " ", name), func(t *testing.T) {
			t.Parallel()
			file := filepath.Join(t.TempDir(), "record")
			target := jdk.Start(t, options, "waits", file)
			p := open(t, target)
			// The collector rewrites frozen frames, so they are read before it has run, and after.
			earlier := look(t, p)
			for range 2 {
				later := look(t, p)
				snapshot.Compare(earlier, later, 1)
				check(t, p.Explain(t.Context(), later.Dump))
				wantRecordedWaits(t, later.Dump, file)
				target.Step(t)
			}
		})
	}
	for _, jdk := range testtarget.JDKs(t) {
		run(jdk, "interpreted")
	}
	for _, jdk := range testtarget.LTSJDKs(t) {
		run(jdk, "compiled", compiled...)
	}
	jdks := testtarget.JDKs(t)
	run(jdks[len(jdks)-1], "ZGC", "-XX:-UseSerialGC", "-XX:+UseZGC")
}

func TestABusyLockHasAWaiterWhoseMarkChanges(t *testing.T) {
	t.Parallel()
	for _, jdk := range testtarget.LTSJDKs(t) {
		t.Run(fmt.Sprint(jdk.Release), func(t *testing.T) {
			t.Parallel()
			target := jdk.Start(t, nil, "busy-locks")
			p := open(t, target)
			target.Step(t)
			earlier := look(t, p)
			target.Step(t)
			later := look(t, p)
			snapshot.Compare(earlier, later, 1)

			hasMoved := map[string]bool{}
			for task := range later.All() {
				if task.Wait != nil && task.Wait.Kind.IsForHeld() {
					hasMoved[task.Name] = hasMoved[task.Name] || !task.Wait.Unchanged
				}
			}
			if len(hasMoved) != 6 || slices.Contains(slices.Collect(maps.Values(hasMoved)), false) {
				t.Errorf("want a waiter that has moved at each of six locks, got %v", hasMoved)
			}
		})
	}
}

func TestALockThatTheCollectorMovesKeepsOneName(t *testing.T) {
	t.Parallel()
	const waiters = 5000
	jdks := testtarget.LTSJDKs(t)
	for i, collector := range []string{"Z", "Shenandoah", "Serial"} {
		t.Run(collector, func(t *testing.T) {
			t.Parallel()
			options := []string{
				"-XX:-UseSerialGC", "-XX:+Use" + collector + "GC", "-Xmx256m", "-XX:MarkSweepAlwaysCompactCount=1",
			}
			p := open(t, jdks[i%len(jdks)].Start(t, options, "moving-locks", strconv.Itoa(waiters)))
			earlier, later := look(t, p), look(t, p)
			snapshot.Compare(earlier, later, 1)
			check(t, p.Explain(t.Context(), later.Dump))

			tasks, labels, seen := tasksOf(t, later.Dump), newObjectLabels(), 0
			for _, task := range tasks {
				lock, isWaiter := strings.CutPrefix(task.Name, "waiter ")
				if !isWaiter || task.Stack == nil { // The collector may have moved its frames at each try.
					continue
				}
				seen++
				labels.add(t, lock, task)
				if holders := task.Wait.Holders; len(holders) != 1 || tasks[holders[0].Task].Name != "holder "+lock {
					t.Fatalf("%q has the wait %+v", task.Name, task.Wait)
				}
			}
			if seen < waiters*99/100 {
				t.Errorf("only %d of %d waiters have a stack", seen, waiters)
			}
		})
	}
}
