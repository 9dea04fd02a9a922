package goframe

import (
	"slices"
	"strings"

	"github.com/vtdiag/vtdiag/events"
)

// IsAgent reports whether a task is in vtdiag's agent, or was started by it.
func IsAgent(stack events.Stack, creator events.Frame) bool {
	isOwn := func(f events.Frame) bool {
		name, ok := strings.CutPrefix(f.Function, "github.com/vtdiag/vtdiag/")
		pkg, _, _ := strings.Cut(name, ".")
		return ok && (pkg == "agent" || (strings.HasPrefix(pkg, "internal/") && pkg != "internal/demo"))
	}
	return isOwn(creator) || slices.ContainsFunc(stack, isOwn)
}
