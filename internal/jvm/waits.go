//go:build linux

package jvm

import (
	"golang.org/x/sys/unix"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/jvm/hotspot"
	"github.com/vtdiag/vtdiag/internal/jvm/java"
	"github.com/vtdiag/vtdiag/internal/proc"
)

// This file reads what one task waits for. The JVM itself records a wait at a monitor or for a class.
// Any other is told by the calls on top of the stack (cause.go).

// A waiting is what one read tells of a task's wait.
type waiting struct {
	cause
	// address is that of the subject, or zero. A blocker's holds only within era. A socket's is its descriptor.
	address uint64
	era     hotspot.Era
	// signs tell this wait from the task's next (marks.go).
	signs signs
}

// waitByStack reads a wait that the stack tells of. The caller adds the address of a subject other than the blocker.
func (r *reader) waitByStack(task hotspot.Object, trace *hotspot.Trace) waiting {
	c, ok := r.causes[trace]
	if !ok {
		c = causeOf(trace.Stack)
		r.causes[trace] = c
	}
	if c.via != java.ViaBlocker {
		return waiting{cause: c}
	}
	return waiting{cause: c, address: uint64(task.RefAt(r.jdk.parkBlocker)), era: r.Era()}
}

// waitToEnter describes the wait for a monitor.
func (r *reader) waitToEnter(m hotspot.Monitor) waiting {
	w := waiting{kind: dump.WaitMonitor, via: java.ViaMonitor, address: uint64(m)}
	if m != 0 {
		w.detail, w.signs.owner = classNameOf(r.MonitorObject(m)), r.OwnerOf(m)
	}
	return w
}

// unmountedWait reads the wait of a task whose frames are in the heap.
func (r *reader) unmountedWait(task hotspot.Object, state taskState, trace *hotspot.Trace) (w waiting) {
	switch {
	case state.word == runnable:
		return waiting{} // It only lacks a carrier.
	case state.isEntering:
		w = r.waitToEnter(r.monitorOfUnmounted(task))
	default:
		w = r.waitByStack(task, trace)
	}
	switch w.via {
	case java.ViaMonitor:
		w.address, w.signs.waiter = uint64(r.monitorOfUnmounted(task)), r.waiterOf(task)
	case java.ViaSocket:
		w.address = r.polledSocket(place{task: task})
	case java.ViaRequest:
		w.address = r.socketOfRequest(place{task: task})
	}
	if r.TakeFault() != nil {
		return waiting{kind: dump.WaitOther}
	}
	return w
}

// waiterOf returns the address of the JVM's record of an unmounted task at a monitor, or zero.
func (r *reader) waiterOf(task hotspot.Object) uint64 {
	if r.jdk.waiter == 0 {
		return 0
	}
	return uint64(task.Long(r.jdk.waiter))
}

func (r *reader) monitorOfUnmounted(task hotspot.Object) hotspot.Monitor {
	if waiter := r.waiterOf(task); waiter != 0 {
		return r.MonitorOfWaiter(waiter)
	}
	return 0
}

// monitorEntered returns the monitor that a thread waits to enter, or zero. A thread in Object.wait
// that has been notified counts as blocked from then on, though it sleeps until the monitor is free.
func (r *reader) monitorEntered(t hotspot.Thread) hotspot.Monitor {
	if t.Entering != 0 || t.Awaiting == 0 {
		return t.Entering
	}
	if statusOf(r.selfOf(t))&blockedOnMonitor != 0 {
		return t.Awaiting
	}
	return 0
}

// waitOnThread reads the wait of a platform thread, or of the task that is mounted on it, while it does not run.
func (r *reader) waitOnThread(at place, trace *hotspot.Trace, thread proc.Thread) (w waiting) {
	t := *at.thread
	switch {
	case t.State == hotspot.Working:
		return waiting{}
	case r.monitorEntered(t) != 0:
		w = r.waitToEnter(r.monitorEntered(t))
		const timeoutArgument = 3
		w.signs.retries = thread.Syscall == unix.SYS_FUTEX && thread.Args[timeoutArgument] != 0
	case r.awaitsClass(t, trace, thread):
		w = r.waitForClass(t, thread)
	default:
		w = r.waitByStack(at.task, trace)
	}
	switch {
	case w.via == java.ViaMonitor && w.address == 0:
		w.address = uint64(t.Awaiting)
	case w.via == java.ViaSocket && t.State == hotspot.InNative:
		w.address = r.socketOfSyscall(thread)
	case w.via == java.ViaSocket:
		w.address = r.polledSocket(at)
	case w.via == java.ViaRequest:
		w.address = r.socketOfRequest(at)
	}
	if r.TakeFault() != nil {
		return waiting{kind: dump.WaitOther}
	}
	return w
}

func (r *reader) waitForClass(t hotspot.Thread, thread proc.Thread) waiting {
	w := waiting{kind: dump.WaitClassInit, via: java.ViaClass}
	if !r.hasListedClasses {
		r.initializing, r.hasListedClasses = r.ClassesBeingInitialized(), true
	}
	for _, class := range r.initializing {
		if r.AwaitsClass(t, thread.Args[0], class) {
			w.address, w.detail = uint64(class), r.ClassName(class)
		}
	}
	return w
}
