package goframe

import (
	"strings"

	"github.com/vtdiag/vtdiag/events"
)

// CFunction returns the C function that a function stands for, if it is one of cgo's stubs.
func CFunction(function string) (name string, ok bool) {
	if _, name, ok = strings.Cut(function, "._Cfunc_"); ok {
		return name, true
	}
	// This is the stub of a call that also takes errno.
	_, name, ok = strings.Cut(function, "._C2func_")
	return name, ok
}

// IsCgoClosure reports whether frame i is the closure in which cgo wraps a call that passes pointers.
func IsCgoClosure(stack events.Stack, i int) bool {
	if i == 0 || i+1 == len(stack) {
		return false
	}
	callee, frame, caller := stack[i-1], stack[i], stack[i+1]
	_, callsC := CFunction(callee.Function)
	return callsC && frame.Line == caller.Line && strings.HasPrefix(frame.Function, caller.Function+".")
}
