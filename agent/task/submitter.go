package task

import (
	"runtime"
	"strings"
	"sync"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/golang/goframe"
	"github.com/vtdiag/vtdiag/internal/golang/taskmark"
)

// A callers holds the return addresses of a stack, and then zeros.
type callers [64]uintptr

// An origin is where a task was submitted.
type origin struct {
	stack events.Stack
	site  events.Frame
}

// origins spares most refusals the naming of their frames, which would be the
// greatest cost of shedding an overload.
var origins struct {
	sync.Mutex
	known map[callers]origin
}

// submitter returns the origin of the code that called into this package.
func submitter() origin {
	const maxKnown = 1000
	var pcs callers
	n := runtime.Callers(1, pcs[:])
	origins.Lock()
	defer origins.Unlock()
	o, ok := origins.known[pcs]
	if !ok {
		if len(origins.known)%maxKnown == 0 {
			origins.known = map[callers]origin{}
		}
		o = newOrigin(pcs, n)
		origins.known[pcs] = o
	}
	return o
}

func newOrigin(pcs callers, n int) origin {
	frames := runtime.CallersFrames(pcs[:n])
	var stack events.Stack
	for more := true; more; {
		var f runtime.Frame
		f, more = frames.Next()
		if (stack != nil || !strings.HasPrefix(f.Function, taskmark.Package)) && !strings.HasPrefix(f.Function, "runtime.") {
			stack = append(stack, events.Frame{Function: f.Function, File: f.File, Line: f.Line})
		}
	}
	goframe.OwnClassifier().Classify(stack)
	return origin{stack, stack.Site(events.Frame{})}
}
