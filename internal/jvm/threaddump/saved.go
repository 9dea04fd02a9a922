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
	unlistedNote  = "Thread.print has neither the names of tasks nor those that are not mounted."
	imitationNote = "A dump taken through JMX, as Spring's is, has no virtual threads, nor the locks that they hold."
	stacklessNote = "The dump has no stacks of the mounted tasks, so it cannot show their pins, locks or deadlocks."
	untitledNote  = "The stacks lack the dump's title, so they may be only some of the threads."
	unlockedNote  = "Without -l, the dump names the holder of a lock of java.util.concurrent only in a deadlock."
	unownedNote   = "Before JDK 26, Thread.dump_to_file names no holder of a lock of java.util.concurrent, " +
		"so it cannot show a deadlock through one."
	noLocksNote = "Before JDK 25, Thread.dump_to_file names no lock, so it cannot show a deadlock."
)

// These are the releases of the JDK that added to its dumps.
const (
	firstWithVirtualThreads = 19
	firstWithLocks          = 25
	firstWithOwners         = 26
)

func newDump(version string, notes ...string) *dump.Dump {
	return &dump.Dump{Process: dump.Process{Runtime: dump.JVM, RuntimeVersion: version}, FromRuntime: true, Notes: notes}
}

// savedTask returns a mounted task.
func savedTask(t *Thread, release int) dump.Task {
	task := MountedTask(t.ID, t.Stack, savedPin(t.Trace, t.Waits, release))
	task.Wait = t.wait().expand()
	if len(t.Stack) == 0 && t.Carrier == 0 {
		task.State, task.StackNote = "unknown", "no stack: JDK 21 has it only in Thread.dump_to_file"
	}
	return task
}

func savedPin(trace *Trace, waits string, release int) *dump.Pin {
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
	return pin
}

// Dump ends the text, and returns its mounted tasks and platform threads.
// It returns nil if the text has neither a title nor a stack.
func (p *Print) Dump() *dump.Dump {
	p.flush()
	p.numberThreads()
	p.report.apply(p.entries)

	var all All
	var mounted []dump.Task
	scheduler, hasIdleCarrier := p.scheduler(), false
	for _, e := range p.entries {
		switch {
		case e.Virtual:
			all.locks.add(&e.Thread)
			task := savedTask(&e.Thread, Release(p.version))
			task.Carrier.TID = e.tid
			mounted = append(mounted, task)
		case scheduler != "" && poolOf(e.Name) == scheduler:
			hasIdleCarrier = true
		default:
			all.addPlatform(&e.Thread)
		}
	}
	if !p.hasTitle && len(mounted)+all.platformThreads == 0 {
		return nil
	}
	d := newDump(p.version)
	d.Tasks = mounted
	all.Complete(d)
	snapshot.Finish(d)
	d.Notes = append(d.Notes, p.notes(d)...)
	if !hasIdleCarrier && areAllPinned(d) {
		d.Notes = append(d.Notes, allPinnedNote)
		d.Summary.Saturated = looksSaturated(d.Tasks)
	}
	return d
}

// numberThreads gives an id to each thread that the text gave none.
func (p *Print) numberThreads() {
	var last uint64
	for _, e := range p.entries {
		last = max(last, e.ID)
	}
	for _, e := range p.entries {
		if e.ID == 0 {
			last++
			e.ID = last
		}
	}
}

// notes says what the text cannot tell.
func (p *Print) notes(d *dump.Dump) []string {
	var notes []string
	if len(d.Tasks) > 0 {
		notes = append(notes, savedNote)
	}
	if slices.ContainsFunc(d.Tasks, func(task dump.Task) bool { return task.StackNote != "" }) {
		notes = append(notes, stacklessNote)
	}
	release := Release(p.version)
	switch mayHaveTasks := release == 0 || release >= firstWithVirtualThreads; {
	case mayHaveTasks && p.isImitation:
		notes = append(notes, imitationNote)
	case mayHaveTasks:
		notes = append(notes, unlistedNote)
	}
	if !p.hasTitle {
		notes = append(notes, untitledNote)
	}
	if !p.listsLocks && !p.isImitation && lacksOwner(d) {
		notes = append(notes, unlockedNote)
	}
	return notes
}

// lacksOwner reports whether a thread waits for a lock of java.util.concurrent whose holder is unknown.
func lacksOwner(d *dump.Dump) bool {
	return slices.ContainsFunc(d.Groups(), func(g dump.Group) bool {
		w := g.Task.Wait
		return w != nil && len(w.Holders) == 0 &&
			(w.Kind == dump.WaitMutex || w.Kind == dump.WaitReadLock || w.Kind == dump.WaitWriteLock)
	})
}

// looksSaturated judges a scheduler whose every carrier is pinned, without its parallelism or its queue.
//
// A scheduler starts its carriers as they are needed, so a quiet one may have a single carrier. And for an
// instant a busy one may have all in native methods. Several pins, of which one waits for what another
// thread holds, are neither.
func looksSaturated(pinned []dump.Task) bool {
	return len(pinned) > 1 && slices.ContainsFunc(pinned, func(task dump.Task) bool {
		return task.Wait != nil && task.Wait.Kind.IsForHeld()
	})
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
	d := newDump(all.Version, savedNote)
	d.Time, d.Process.PID = all.Time, int(all.PID)
	release := Release(all.Version)
	for _, id := range slices.Sorted(maps.Keys(all.Mounted)) {
		t := all.Mounted[id]
		if release == 0 && t.State != "" { // The first lines are missing, but JDK 21 gives no state.
			release = java.FirstWithoutMonitorPins
		}
		d.Tasks = append(d.Tasks, savedTask(&t, release))
	}
	d.Notes = append(d.Notes, "Thread.dump_to_file shows a task that is blocked in a foreign function as running.")
	if release != 0 && java.MonitorsPin(release) {
		d.Notes = append(d.Notes, oldJDKNote)
	}
	all.Complete(d)
	snapshot.Finish(d)
	if release != 0 && release < firstWithLocks {
		d.Notes = append(d.Notes, noLocksNote)
	} else if release < firstWithOwners && lacksOwner(d) {
		d.Notes = append(d.Notes, unownedNote)
	}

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
		if group.Task.Kind == "" && group.Task.State == "RUNNABLE" {
			queued += len(group.IDs)
		}
	}
	return queued
}

func areAllPinned(d *dump.Dump) bool {
	return d.Summary.Pinned > 0 && d.Summary.Pinned == d.Summary.Mounted
}
