package threaddump

import (
	"maps"
	"slices"
	"strings"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/jvm/java"
	"github.com/vtdiag/vtdiag/internal/snapshot"
)

// This file makes dumps of saved output, without the kernel's view of the threads.

const (
	savedNote = "A saved dump does not say what a native method waits on, or whether it computes: " +
		"a task in one counts as pinned."
	oldJDKNote = "JDK 21 does not say which tasks are mounted or blocked: " +
		"one that waits to enter a monitor counts as running."
	allPinnedNote = "Every mounted task is pinned. " +
		"If they are as many as the scheduler's parallelism, which the dump does not tell, no task can run."
)

// savedTask returns a mounted task.
func savedTask(id uint64, trace *Trace, waits string, release int) dump.Task {
	if trace == nil {
		task := MountedTask(id, nil, nil)
		task.State, task.StackNote = "unknown", "no stack: JDK 21 has it only in Thread.dump_to_file"
		return task
	}
	var pin *dump.Pin
	switch stack := trace.Stack; {
	case Waits(stack) || waits != "":
		pin = WaitPin(stack, waits, release)
	case trace.Downcall:
		pin = java.NativePin(stack, true)
	case java.InNativeMethod(stack):
		pin = java.NativePin(stack, false)
		pin.BlockedOn = stack.Callee(pin.Site)
	}
	return MountedTask(id, trace.Stack, pin)
}

// Dump returns the mounted tasks of a saved Thread.print.
func (p *Print) Dump() *dump.Dump {
	d := &dump.Dump{
		Process: dump.Process{Runtime: dump.JVM, RuntimeVersion: p.Version},
		Notes:   []string{savedNote, "Thread.print has neither the names of tasks nor those that are not mounted."},
	}
	scheduler, idle := p.Scheduler(), false
	for _, c := range p.Carriers {
		if c.Task == 0 {
			idle = idle || Pool(c.Name) == scheduler
			continue
		}
		task := savedTask(c.Task, c.Trace, c.Waits, Release(p.Version))
		task.Carrier.TID = c.TID
		d.Tasks = append(d.Tasks, task)
	}
	snapshot.Finish(d)
	if !idle && areAllPinned(d) {
		d.Notes = append(d.Notes, allPinnedNote)
	}
	return d
}

// NewSaved returns an All for a saved dump.
func NewSaved() *All { return &All{IsMounted: looksMounted} }

// looksMounted goes by the stack unless a thread names its carrier. One that has
// unmounted shows the method in which it did.
func looksMounted(t *Thread) bool {
	switch {
	case t.Carrier != 0 || java.ParksOnCarrier(t.Stack):
		return true
	case len(t.Stack) == 0 || (t.State != "" && (t.State != "RUNNABLE" || java.WaitsOnObject(t.Stack))):
		return false
	default:
		top := t.Stack[0].Function
		return !strings.HasPrefix(top, "java.lang.VirtualThread.") &&
			!strings.HasPrefix(top, "jdk.internal.vm.Continuation.")
	}
}

// Dump returns the tasks of a saved Thread.dump_to_file.
func (all *All) Dump() *dump.Dump {
	d := &dump.Dump{
		Time:    all.Time,
		Process: dump.Process{PID: int(all.PID), Runtime: dump.JVM, RuntimeVersion: all.Version},
		Notes:   []string{savedNote},
	}
	release := Release(all.Version)
	for _, id := range slices.Sorted(maps.Keys(all.Mounted)) {
		t := all.Mounted[id]
		if release == 0 && t.State != "" { // The first lines are missing, but JDK 21 gives no state.
			release = java.FirstWithoutMonitorPins
		}
		d.Tasks = append(d.Tasks, savedTask(id, t.Trace, t.Waits, release))
	}
	d.Notes = append(d.Notes, "Thread.dump_to_file shows a task that is blocked in a foreign function as running.")
	if release != 0 && java.MonitorsPin(release) {
		d.Notes = append(d.Notes, oldJDKNote)
	}
	all.Complete(d)
	snapshot.Finish(d)

	// The scheduler would give a runnable task any carrier that it had to spare.
	if queued := countQueued(d.Unmounted); queued > 0 {
		d.Summary.Queued, d.Summary.Saturated = &queued, true
	} else if areAllPinned(d) {
		d.Notes = append(d.Notes, allPinnedNote)
	}
	return d
}

// countQueued counts the unmounted tasks that could run. JDK 21 does not give their states.
func countQueued(unmounted []dump.Group) int {
	queued := 0
	for _, group := range unmounted {
		if group.Task.State == "RUNNABLE" {
			queued += len(group.IDs)
		}
	}
	return queued
}

func areAllPinned(d *dump.Dump) bool {
	return d.Summary.Pinned > 0 && d.Summary.Pinned == d.Summary.Mounted
}
