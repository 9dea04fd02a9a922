//go:build linux

package golang

import (
	"strings"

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

// newSyncPlan returns the plan for a wait in package sync, or else for one of an unknown kind.
//
// The frames tell these waits apart, since the state does not: before Go 1.24 a WaitGroup has that
// of any semaphore, and a writer that queues behind another has that of a Mutex.
func (r *reader) newSyncPlan(t *trace, state string) *waitPlan {
	// All of these but Cond park in semacquire1, which is given the address of one of their fields.
	semaphore := func(kind dump.WaitKind, source waitSource, field uint64, detail string) *waitPlan {
		return &waitPlan{
			kind: kind, detail: detail, source: source,
			argument: r.firstArgument(t, "runtime.semacquire1"), argumentField: field,
		}
	}
	switch {
	case state == "sync.Mutex.Lock" && isWithinSync(t, "sync.(*RWMutex).Lock"):
		// An RWMutex begins with the Mutex for its writers.
		return semaphore(dump.WaitWriteLock, fromAddress, mutexSemaphoreField, "sync.RWMutex, behind another writer")
	case state == "sync.Mutex.Lock":
		return semaphore(dump.WaitMutex, fromAddress, mutexSemaphoreField, "sync.Mutex")
	case state == "sync.RWMutex.Lock":
		return semaphore(dump.WaitWriteLock, fromReaders, rwMutexWriterSemaphoreField, "sync.RWMutex")
	case state == "sync.RWMutex.RLock":
		return semaphore(dump.WaitReadLock, fromAddress, rwMutexReaderSemaphoreField, "sync.RWMutex, behind a writer")
	case isWithinSync(t, "sync.(*WaitGroup).Wait"):
		return semaphore(dump.WaitGroup, fromWaitGroup, waitGroupSemaphoreField, "sync.WaitGroup")
	case state == "sync.Cond.Wait":
		return &waitPlan{
			kind: dump.WaitCondition, detail: "sync.Cond", source: fromAddress,
			argument: r.firstArgument(t, "sync.runtime_notifyListWait"), argumentField: condNotifyListField,
		}
	case len(t.stack) > 0 && t.stack[0].Function == "internal/poll.runtime_Semacquire":
		// This is no lock that can be stuck: a server may have several goroutines read one idle socket.
		return semaphore(dump.WaitOther, fromAddress, 0, "another task's call on the same file or socket")
	default:
		return &waitPlan{kind: dump.WaitOther}
	}
}

// isWithinSync reports whether function is among the frames of package sync that t begins with.
func isWithinSync(t *trace, function string) bool {
	for _, frame := range t.stack {
		if frame.Function == function {
			return true
		}
		if !strings.HasPrefix(strings.TrimPrefix(frame.Function, "internal/"), "sync.") {
			break
		}
	}
	return false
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
