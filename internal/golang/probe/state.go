//go:build linux && (amd64 || arm64)

package probe

import (
	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/golang/goframe"
	"github.com/vtdiag/vtdiag/internal/wall"
)

const (
	runningGo wall.State = "running-go"
	runningC  wall.State = "running-c"
)

// RunningState returns the state of a goroutine that computes. The runtime counts a call of C as a system call.
func RunningState(task *dump.Task) wall.State {
	if len(task.Stack) > 0 && task.State == "syscall" {
		if _, inC := goframe.CFunction(task.Stack[0].Function); inC {
			return runningC
		}
	}
	return runningGo
}

// stateOf combines what the kernel does with a thread and what Go's runtime uses it for.
func stateOf(a activity, use events.CarrierState, task *dump.Task) wall.State {
	switch {
	case a == runnable:
		return wall.WaitingForCPU
	case a == onCPU && use == events.Foreign:
		return runningC
	case a == onCPU:
		return RunningState(task)
	case task.Mounted && task.Pin != nil:
		return wall.State(task.Pin.Reason)
	case task.Mounted:
		return wall.Stalled
	default:
		return wall.Idle
	}
}
