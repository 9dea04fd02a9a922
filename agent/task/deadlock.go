package task

import (
	"reflect"
	"runtime"
	"slices"

	"github.com/vtdiag/vtdiag/internal/golang/taskmark"
)

// A goroutine cannot learn which task it is, so a limiter cannot be sure that
// its holders all wait on it. It can tell when they may, and raises the beacon.
// A reader then looks at the marks of every goroutine, which settle it.
var beacon = taskmark.Beacon{Signature: [2]uint64{taskmark.Signature0, taskmark.Signature1}}

// countWaiter counts a waiter in or out. The caller holds l.mu.
func (l *Limiter) countWaiter(w *waiter, n int) {
	l.gauges.waiting.Add(int64(n))
	if !w.suspect {
		return
	}
	wasSuspected := l.suspects >= l.limit
	l.suspects += n
	if isSuspected := l.suspects >= l.limit; isSuspected != wasSuspected {
		beacon.Suspects.Add(int64(n))
	}
}

// mayBeHeldBy reports whether a holder of l may be waiting for the calling
// goroutine, which submits a child of parent.
func (l *Limiter) mayBeHeldBy(parent *task) bool {
	for t := parent; t != nil; t = t.parent {
		if t.limiter == l {
			return true
		}
	}
	// A task can also submit to the group that it is in.
	var pcs callers
	n := runtime.Callers(1, pcs[:])
	holding := reflect.ValueOf((*task).runHolding).Pointer()
	return n == len(pcs) || slices.ContainsFunc(pcs[:n], func(pc uintptr) bool {
		const maxCodeSize = 1 << 10 // Testing the distance first spares most look-ups.
		return pc-holding < maxCodeSize && runtime.FuncForPC(pc).Entry() == holding
	})
}
