// Package java reads from a virtual thread's stack why it is pinned. Thread dumps
// and flight recordings share these rules.
package java

import (
	"slices"
	"strings"

	"github.com/vtdiag/vtdiag/events"
)

// NativeMethod is the file of a frame that has no Java code.
const NativeMethod = "Native Method"

// Contended is what a task waits on that is stopped within its own code.
const Contended = "a monitor or a class that another thread holds"

// IsHidden reports whether Java's own stack traces leave a function out.
func IsHidden(function string) bool {
	switch function {
	case "java.lang.Thread.runWith", "java.lang.VirtualThread$VThreadContinuation$1.run",
		"jdk.internal.vm.Continuation.enter0", "jdk.internal.vm.Continuation.enter", "jdk.internal.vm.Continuation.enterSpecial":
		return true
	}
	return strings.Contains(function, "/0x") || strings.HasPrefix(function, "java.lang.invoke.") && strings.Contains(function, "$Holder.")
}

// ParksOnCarrier reports whether the task wanted to park, and could not unmount.
func ParksOnCarrier(stack events.Stack) bool {
	return slices.ContainsFunc(stack[:min(len(stack), 2)], func(f events.Frame) bool {
		return f.Function == "java.lang.VirtualThread.parkOnCarrierThread"
	})
}

// WaitsOnObject reports whether the task is in Object.wait.
func WaitsOnObject(stack events.Stack) bool {
	return len(stack) > 0 && stack[0].Function == "java.lang.Object.wait0"
}

// WaitReason says why a task that waits within the JVM could not unmount.
// monitorsPin is whether synchronized does that, as before JDK 24.
func WaitReason(stack events.Stack, monitorsPin bool) events.Reason {
	switch {
	case slices.ContainsFunc(stack, func(f events.Frame) bool { return strings.HasSuffix(f.Function, ".<clinit>") }):
		return events.ClassInit
	case !monitorsPin, len(stack) > 0 && slices.ContainsFunc(stack[1:], isNative):
		return events.Native
	default:
		return events.Monitor
	}
}

// CallReason returns the reason of a task that is blocked in a native method,
// which is its innermost frame.
func CallReason(stack events.Stack) events.Reason {
	if stack[0].InLibrary() {
		return events.Syscall
	}
	return events.Native
}

// InNativeMethod reports whether the innermost frame is a native method's.
func InNativeMethod(stack events.Stack) bool { return len(stack) > 0 && isNative(stack[0]) }

func isNative(f events.Frame) bool { return f.File == NativeMethod }
