package java

import (
	"cmp"
	"slices"
	"strings"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
)

// A WaitKind says how a task waits within the JVM.
type WaitKind int

// The kinds of wait.
const (
	Parks          WaitKind = iota // for a lock, a socket or the clock
	EntersMonitor                  // to enter a synchronized block or method
	WaitsOnMonitor                 // in Object.wait
	AwaitsClass                    // for another thread to initialize a class
)

// A Wait is what is known of a mounted task's wait, besides its stack.
type Wait struct {
	Kind WaitKind
	// On names the class of what is waited for, or the class itself for [AwaitsClass]. It may be empty.
	On string
	// MonitorsPin is whether synchronized keeps a task on its carrier, as before JDK 24.
	MonitorsPin bool
	// MonitorsUnknown says that the frames do not count the monitors that they hold, as in a thread
	// dump or a flight recording.
	MonitorsUnknown bool
	// UnderNativeCall says that native code, or the JVM itself, called into one of the stack's frames.
	UnderNativeCall bool
}

// WaitPin returns the pin of a task that waits within the JVM and could not unmount.
func WaitPin(stack events.Stack, wait Wait) *dump.Pin {
	pin := newPin(wait.reason(stack), stack)
	pin.BlockedOn = wait.blockedOn(stack.Callee(pin.Site))
	pin.Behind = wait.Kind == EntersMonitor || wait.Kind == AwaitsClass
	if pin.Reason == events.Monitor && wait.Kind == EntersMonitor && len(stack) > 0 {
		pin.Holder = stack[0]
	}
	BlameHolder(pin, stack)
	return pin
}

// BlameHolder gives the pin of a wait the holder and the remedy that follow from the kinds of its
// frames, and makes the holder its site if that is the application's. A holder that is
// the innermost frame waits to enter its monitor, and stays.
func BlameHolder(pin *dump.Pin, stack events.Stack) {
	isEntering := len(stack) > 0 && pin.Holder == stack[0]
	if pin.Reason == events.Monitor && !isEntering {
		pin.Holder = holderIn(stack)
	}
	if isApp(pin.Holder) {
		pin.Site = pin.Holder
	}
	pin.Remedy = remedy(pin, stack)
}

func newPin(reason events.Reason, stack events.Stack) *dump.Pin {
	pin, task := &dump.Pin{Reason: reason}, dump.Task{Stack: stack}
	pin.Site, pin.Via = task.Site()
	return pin
}

// NativePin returns the pin of a task that is blocked in native code: in a foreign
// function if downcall is set, and else in the native method that is its innermost frame.
func NativePin(stack events.Stack, downcall bool) *dump.Pin {
	pin := newPin(events.Native, stack)
	if !downcall && InNativeMethod(stack) && stack[0].Kind == events.RuntimeFrame {
		pin.Reason = events.Syscall
	}
	return pin
}

// reason prefers the causes that would remain if the task held no monitor.
func (w Wait) reason(stack events.Stack) events.Reason {
	switch {
	case w.Kind == AwaitsClass || slices.ContainsFunc(stack, isInitializer):
		return events.ClassInit
	case len(stack) > 0 && slices.ContainsFunc(stack[1:], isNative):
		return events.Native
	case !w.MonitorsPin:
		return events.Native
	case w.Kind != Parks || slices.ContainsFunc(stack, holdsMonitor):
		return events.Monitor
	case !w.UnderNativeCall && (w.MonitorsUnknown || len(stack) == 0):
		return events.Monitor // no other cause is left
	default:
		return events.Native
	}
}

// blockedOn words the wait. callee is the function that the task's own code called.
func (w Wait) blockedOn(callee string) string {
	switch {
	case w.Kind == AwaitsClass:
		return "the initialization of " + cmp.Or(w.On, "a class") + " by another thread"
	case w.Kind == EntersMonitor && w.On == "":
		return "a monitor or a class that another thread holds"
	case w.Kind == EntersMonitor:
		return "a monitor that another thread holds (" + w.On + ")"
	case callee != "" && w.On != "":
		return callee + " (" + w.On + ")"
	default:
		return cmp.Or(callee, w.On)
	}
}

// holderIn returns the frame to blame for holding a monitor, or zero if the stack shows none.
func holderIn(stack events.Stack) events.Frame {
	i := slices.IndexFunc(stack, func(f events.Frame) bool { return holdsMonitor(f) && isApp(f) })
	if i < 0 {
		i = slices.IndexFunc(stack, holdsMonitor)
	}
	if i < 0 {
		return events.Frame{}
	}
	return stack[i]
}

func holdsMonitor(f events.Frame) bool { return f.Monitors > 0 }

func isInitializer(f events.Frame) bool { return strings.HasSuffix(f.Function, ".<clinit>") }

func isApp(f events.Frame) bool { return f.Kind == events.AppFrame }
