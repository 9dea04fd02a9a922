//go:build linux

package golang

import (
	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/golang/gobinary"
	"github.com/vtdiag/vtdiag/internal/render/printable"
)

// The offsets in the types of package sync. They are the same in every release, and a
// program need not have descriptors of these types.
const (
	mutexSemaphoreField = 4

	rwMutexWriterSemaphoreField = 8
	rwMutexReaderSemaphoreField = 12
	rwMutexReaderWaitField      = 20

	waitGroupCounterField   = 4 // the upper half of its state
	waitGroupSemaphoreField = 8

	condNotifyListField = 16
)

// planSyncWait completes the plan for a wait in package sync, and leaves any other as it is.
func (r *reader) planSyncWait(plan *waitPlan, t *trace, state string) {
	// All of these but Cond park in semacquire1, which is given the address of one of their fields.
	semaphore := func(source waitSource, field uint64) {
		plan.source, plan.argument, plan.argumentField = source, r.firstArgument(t, "runtime.semacquire1"), field
	}
	switch {
	case state == "sync.Mutex.Lock": // An RWMutex begins with the Mutex for its writers.
		semaphore(fromAddress, mutexSemaphoreField)
	case state == "sync.RWMutex.Lock":
		semaphore(fromReaders, rwMutexWriterSemaphoreField)
	case state == "sync.RWMutex.RLock":
		semaphore(fromAddress, rwMutexReaderSemaphoreField)
	case plan.kind == dump.WaitGroup:
		semaphore(fromWaitGroup, waitGroupSemaphoreField)
	case plan.kind == dump.WaitCondition:
		plan.source, plan.argumentField = fromAddress, condNotifyListField
		plan.argument = r.firstArgument(t, "sync.runtime_notifyListWait")
	case len(t.stack) > 0 && t.stack[0].Function == "internal/poll.runtime_Semacquire":
		semaphore(fromAddress, 0)
	}
}

// readCounters adds its counter to each wait for a WaitGroup, and the number of readers to that of a writer.
func (r *waitReader) readCounters() {
	r.readCounter(fromWaitGroup, waitGroupCounterField, func(n int) string {
		return "sync.WaitGroup with a counter of " + printable.Number(n)
	})
	r.readCounter(fromReaders, rwMutexReaderWaitField, func(n int) string {
		return "sync.RWMutex, held by " + printable.Count(n, "reader")
	})
}

// readCounter describes the waits from source by the int32 at an offset in their objects.
func (r *waitReader) readCounter(source waitSource, field uint64, describe func(n int) string) {
	last, detail := 0, ""
	r.eachWaiter(gobinary.Extent{Start: field, End: field + 4}, objectFrom(source), func(w *waiter, object fields) {
		n := object.int32(field)
		if n <= 0 {
			return // The goroutine is about to be woken.
		}
		if n != last {
			last, detail = n, describe(n)
		}
		w.detail = detail
	})
}

// objectFrom returns a function that picks the objects of the waits from source.
func objectFrom(source waitSource) func(*waiter) uint64 {
	return func(w *waiter) uint64 {
		if w.plan.source != source {
			return 0
		}
		return w.object
	}
}
