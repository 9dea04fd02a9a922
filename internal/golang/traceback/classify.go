package traceback

import (
	"strings"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/golang/goframe"
)

// IsOwnWait reports whether a goroutine in this state waits by its own doing,
// and not for the scheduler or the garbage collector.
func IsOwnWait(state string) bool {
	switch state {
	case "running", "runnable", "syscall", "preempted", "copystack", "stopping the world":
		return false
	}
	return !strings.Contains(state, "GC") && !strings.HasPrefix(state, "garbage collection")
}

// MayBeMounted reports whether [Goroutine.Task] could find g mounted. It is much cheaper, and mostly false.
func (g *Goroutine) MayBeMounted() bool {
	return g.Locked || g.State == "syscall" || g.State == "running"
}

// Task returns g as a dump has it.
func (g *Goroutine) Task() dump.Task {
	task := dump.Task{
		ID: g.ID, State: g.State, Wait: g.wait(), Labels: ParseLabels(g.Labels),
		Stack: g.Stack, StackNote: g.Note, CreatedBy: g.CreatedBy,
	}
	if !g.System {
		classify(&task, g.Locked)
	}
	if task.Pin != nil {
		task.Pin.Age = g.Age
	}
	return task
}

// classify decides from its state and stack whether a task is mounted and pinned.
func classify(task *dump.Task, locked bool) {
	if len(task.Stack) == 0 {
		task.Mounted = task.State == "running"
		return
	}
	innermost := task.Stack[0]
	switch innermost.Function {
	case "os/signal.signal_recv", "runtime/pprof.readProfile", "runtime.goexit":
		// The first two hold a thread as part of the runtime. The last stands in for a thread that C started.
		return
	}
	pin := new(dump.Pin)
	pin.Site, pin.Via = task.Site()
	function, inC := goframe.CFunction(innermost.Function)
	switch {
	case task.State == "syscall" && inC:
		pin.Reason, pin.BlockedOn = events.Cgo, "C."+function
	case task.State == "syscall":
		pin.Reason, pin.BlockedOn = events.Syscall, task.Stack.Callee(pin.Site) // a traceback says no more
	case task.State == "running", locked && !IsOwnWait(task.State):
		task.Mounted = true
		return
	case locked:
		pin.Reason, pin.BlockedOn = events.Locked, task.State
	default:
		return
	}
	task.Mounted, task.Pin = true, pin
}
