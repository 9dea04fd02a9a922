//go:build linux

package jvm

import (
	"golang.org/x/sys/unix"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/jvm/hotspot"
	"github.com/vtdiag/vtdiag/internal/jvm/java"
	"github.com/vtdiag/vtdiag/internal/proc"
	"github.com/vtdiag/vtdiag/internal/watch/poll"
)

// This file reads the task of a carrier that is off the CPU:
//
//  1. Read the kernel's clock for the thread, and check that the thread does not run.
//  2. In one attempt, find its task, unwind its stack, and tell from its state what it waits for.
//  3. Read the clock again. If that has moved, so may the stack, and the result is unsettled.
//
// A dump then samples the carrier instead (running.go). A watch asks again later.

const (
	runningNote    = "it was running, so its innermost calls and their lines may be missing"
	unreadableNote = "no stack: its frames could not be read"
)

// A carrier is a platform thread that carries virtual threads.
type carrier struct {
	addr hotspot.ThreadAddr
	events.Carrier
	// isTask says that it carries none, and is read as a task of its own (platform.go).
	isTask bool
}

// carrierOf describes a thread, whose java.lang.Thread is self, as a carrier.
func (r *reader) carrierOf(t hotspot.Thread, self hotspot.Object) carrier {
	described := events.Carrier{TID: r.kernel.Translate(t.TID), Custom: !hasClass(self, workerClass)}
	return carrier{addr: t.Addr, Carrier: described}
}

// selfOf returns the java.lang.Thread of a platform thread, which is null while that starts.
func (r *reader) selfOf(t hotspot.Thread) hotspot.Object {
	return r.Instance(r.Resolve(t.Self), r.jdk.thread)
}

// taskOn returns the virtual thread that is mounted on a thread, or null.
func (r *reader) taskOn(t hotspot.Thread) hotspot.Object {
	self := r.selfOf(t)
	continuation := r.Instance(self.RefAt(r.jdk.mounted), r.jdk.continuation)
	if continuation.IsNull() {
		return continuation
	}
	if current := r.Object(r.Resolve(t.Current)); current.Class == r.jdk.virtualThread {
		return current
	}
	// Before JDK 24 a task poses as its carrier while it sets a timer or wakes
	// another. What the continuation runs still refers to the task.
	body := continuation.Follow("target")
	if !body.IsNull() {
		if field, ok := r.FieldOfType(body.Class, "Ljava/lang/VirtualThread;"); ok {
			return r.Instance(body.RefAt(field), r.jdk.virtualThread)
		}
	}
	return r.Object(0)
}

// taskOf returns the task that a look at c is about, or null if there is none now.
func (r *reader) taskOf(c carrier, t hotspot.Thread) hotspot.Object {
	switch task := r.taskOn(t); {
	case r.kernel.Translate(t.TID) != c.TID, c.isTask && !task.IsNull():
		return r.Object(0)
	case c.isTask:
		return r.selfOf(t)
	default:
		return task
	}
}

// describe returns a task without its stack. A mounted one's state is running, until a pin is found.
func (r *reader) describe(task hotspot.Object, c carrier, isRunning bool) dump.Task {
	described := dump.Task{ID: r.idOf(task), State: java.Running, Mounted: true,
		Name: r.Object(task.RefAt(r.jdk.name)).Text()}
	described.Carrier, described.Container = c.Carrier, containerName(r.Object(task.RefAt(r.jdk.container)))
	if c.isTask && !isRunning {
		described.State = stateOfPlatform(task)
	}
	return described
}

// An observation is one look at a carrier. It is unsettled if the carrier ran meanwhile, or the collector did.
type observation struct {
	poll.Inspection
	// clock is the carrier's, if that stood still.
	clock proc.Clock
	// trace has the task's stack, if it has one.
	trace *hotspot.Trace
	// wait is read only for a listing.
	wait waiting
}

var (
	unsettled = poll.Inspection{Verdict: poll.Unsettled}
	idle      = poll.Inspection{Verdict: poll.Idle}
)

// observe reads a carrier that is off the CPU. Nothing in the JVM says whether a thread
// has moved on while its stack was read, but the kernel's clock for it does.
func (r *reader) observe(c carrier, blockers *proc.Blockers) (observation, error) {
	s := observation{Inspection: idle, clock: r.kernel.Clock(c.TID)}
	thread, err := r.kernel.Thread(c.TID)
	if proc.IsGone(err) {
		return s, nil
	}
	if err != nil || !thread.OffCPU || s.clock == (proc.Clock{}) {
		return observation{Inspection: unsettled}, err
	}
	err = r.Attempt(func() {
		t := r.Thread(c.addr)
		if task := r.taskOf(c, t); !task.IsNull() {
			r.readStill(&s, c, place{task, &t}, thread, blockers)
		}
	})
	if s.wait.signs.retries {
		s.wait.signs.sleeps = r.kernel.Sleeps(c.TID)
	}
	if isTransient(err) || r.kernel.Clock(c.TID) != s.clock {
		return observation{Inspection: unsettled}, nil
	}
	return s, err
}

// readStill reads the task of a carrier that does not run, into s.
func (r *reader) readStill(s *observation, c carrier, at place, thread proc.Thread, blockers *proc.Blockers) {
	t, task := *at.thread, at.task
	described, frames := r.describe(task, c, t.State == hotspot.Working), r.framesOf(task)
	if !r.OK() {
		return
	}
	var trace *hotspot.Trace
	if t.Anchor.SP == 0 { // It is stopped within Java code, or waits for a page.
		trace = r.CapturedTrace(t, frames, r.CaptureStopped(t, hotspot.Registers{PC: thread.PC, SP: thread.SP}))
		described.StackNote = runningNote
	} else {
		trace = r.AnchoredTrace(t, frames)
	}
	if r.TakeFault() != nil || trace == nil {
		trace, described.StackNote = new(hotspot.Trace), unreadableNote
	}
	r.requireUnchanged()

	described.Stack = trace.Stack
	if !c.isTask {
		described.Pin = r.findPin(t, task, trace, thread, blockers)
	}
	if described.Pin != nil {
		described.State = java.Pinned
	}
	s.Inspection, s.trace = poll.Mounted(described), trace
	if r.listing != nil && r.OK() {
		s.wait = r.waitOnThread(at, trace, thread)
		if c.isTask && s.wait.kind == "" && t.State == hotspot.InNative && thread.Blocked {
			s.wait.cause = cause{kind: dump.WaitOther, detail: blockers.Syscall(thread)} // A task would have a pin.
		}
		s.wait.signs.stack, s.wait.signs.clock = trace.Hash, s.clock
	}
}

// requireUnchanged makes it a fault if any object that the attempt has read is different now.
// ZGC and Shenandoah copy objects while they are read.
func (r *reader) requireUnchanged() {
	r.Reread()
	if r.Changed(0, r.Mark()) {
		r.Failf("the task changed while it was read")
	}
}

// findPin returns the pin of a task whose carrier is off the CPU, or nil.
func (r *reader) findPin(
	t hotspot.Thread, task hotspot.Object, trace *hotspot.Trace, thread proc.Thread, blockers *proc.Blockers,
) *dump.Pin {
	if t.State == hotspot.InNative && thread.Blocked {
		pin := java.NativePin(trace.Stack, trace.InDowncall)
		pin.BlockedOn, pin.Call = blockers.Syscall(thread), r.kernel.CallOf(thread, pin.Reason == events.Native)
		if pin.Reason == events.Native {
			pin.BlockedOn = "native code" + r.kernel.DescribeNative(thread, pin.BlockedOn)
		}
		return pin
	}
	if t.State != hotspot.Blocked {
		return nil
	}

	wait := java.Wait{MonitorsPin: java.MonitorsPin(r.Release), UnderNativeCall: trace.UnderNativeCall}
	switch {
	case t.Entering != 0:
		wait.Kind, wait.On = java.EntersMonitor, classNameOf(r.MonitorObject(t.Entering))
	case t.Awaiting != 0 && java.WaitsOnObject(trace.Stack):
		wait.Kind, wait.On = java.WaitsOnMonitor, classNameOf(r.MonitorObject(t.Awaiting))
	case java.ParksOnThread(trace.Stack):
		wait.Kind, wait.On = java.Parks, classNameOf(r.Object(task.RefAt(r.jdk.parkBlocker)))
	case trace.Stack == nil && (t.Awaiting != 0 || r.jdk.stateOf(task).place == parkedOnCarrier):
		return &dump.Pin{Reason: events.Unknown}
	case r.awaitsClass(t, trace, thread):
		wait.Kind = java.AwaitsClass
	default:
		return nil // It waits for the JVM's own work, such as a collection.
	}
	return java.WaitPin(trace.Stack, wait)
}

// awaitsClass reports whether a thread waits for another to initialize a class. For nothing
// else does the JVM wait on a monitor on the program's behalf.
func (r *reader) awaitsClass(t hotspot.Thread, trace *hotspot.Trace, thread proc.Thread) bool {
	if t.Awaiting != 0 {
		return trace.Stack != nil && !java.WaitsOnObject(trace.Stack)
	}
	return thread.Syscall == unix.SYS_FUTEX && !java.ParksOnThread(trace.Stack) && r.IsInitMonitor(thread.Args[0])
}

// classNameOf returns the name of an object's class, or "" for null.
func classNameOf(o hotspot.Object) string {
	if o.IsNull() {
		return ""
	}
	return o.Class.Name
}
