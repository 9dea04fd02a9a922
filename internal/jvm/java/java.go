// Package java reads from a virtual thread's stack why it is pinned. The live reader,
// thread dumps and flight recordings share these rules.
package java

import (
	"slices"
	"strings"

	"github.com/vtdiag/vtdiag/events"
)

// NativeMethod is the file of a frame that has no Java code.
const NativeMethod = "Native Method"

// IsHidden reports whether Java's own stack traces leave a function out.
func IsHidden(function string) bool {
	switch function {
	case "java.lang.Thread.runWith", "java.lang.VirtualThread$VThreadContinuation$1.run",
		"jdk.internal.vm.Continuation.enter0", "jdk.internal.vm.Continuation.enter",
		"jdk.internal.vm.Continuation.enterSpecial":
		return true
	}
	isInHiddenClass := strings.Contains(function, "/0x")
	isMethodHandleGlue := strings.HasPrefix(function, "java.lang.invoke.") && strings.Contains(function, "$Holder.")
	return isInHiddenClass || isMethodHandleGlue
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

// InNativeMethod reports whether the innermost frame is a native method's.
func InNativeMethod(stack events.Stack) bool { return len(stack) > 0 && isNative(stack[0]) }

func isNative(f events.Frame) bool { return f.File == NativeMethod }
