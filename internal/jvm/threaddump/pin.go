package threaddump

import (
	"strings"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/jvm/java"
)

// WaitPin returns the pin of a mounted task that waits within the JVM: for a
// lock, a monitor, a class or the clock. waits is what the JVM has said of that.
func WaitPin(stack events.Stack, waits string, release int) *dump.Pin {
	wait := java.Wait{Kind: java.EntersMonitor, MonitorsPin: java.MonitorsPin(release), MonitorsUnknown: true}
	switch {
	case strings.Contains(waits, "Class initialization"):
		wait.Kind = java.AwaitsClass
		_, wait.On, _ = strings.Cut(waits, " for ")
		return java.WaitPin(stack, wait)
	case java.WaitsOnObject(stack):
		wait.Kind = java.WaitsOnMonitor
	case java.InNativeMethod(stack) || java.ParksOnCarrier(stack):
		wait.Kind = java.Parks
	}
	pin := java.WaitPin(stack, wait)
	if waits != "" && java.InNativeMethod(stack) && !pin.Behind {
		pin.BlockedOn += " (" + waits + ")"
	} else if waits != "" {
		pin.BlockedOn = waits
	}
	return pin
}

// Waits reports whether the stack alone shows a mounted task to be waiting.
func Waits(stack events.Stack) bool { return java.ParksOnCarrier(stack) || java.WaitsOnObject(stack) }

// MountedTask returns a task that is running, unless it has a pin.
func MountedTask(id uint64, stack events.Stack, pin *dump.Pin) dump.Task {
	task := dump.Task{ID: id, State: java.Running, Mounted: true, Stack: stack, Pin: pin}
	if pin != nil {
		task.State = java.Pinned
	}
	return task
}
