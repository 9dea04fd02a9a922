// Package goframe says whose code a frame of a goroutine's stack runs, and which frames the runtime shows.
package goframe

import (
	"go/token"
	"strings"
)

// IsRuntime reports whether a function is in package runtime.
func IsRuntime(function string) bool { return strings.HasPrefix(function, "runtime.") }

// IsShown reports whether the runtime's tracebacks show a function, outside a crash.
func IsShown(function string) bool {
	name, inRuntime := strings.CutPrefix(function, "runtime.")
	if !inRuntime {
		return strings.Contains(function, ".")
	}
	if name == "runFinalizers" || name == "runCleanups" {
		return true
	}
	for part := range strings.SplitSeq(name, ".") {
		if !token.IsExported(strings.Trim(part, "(*)")) {
			return false
		}
	}
	return true
}
