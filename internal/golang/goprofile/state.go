package goprofile

import (
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/golang/goframe"
)

// The text of a profile hides the runtime's innermost frames, which are all that tells the waits for
// channels from each other, and from computing. These states say no more than is then known.
const (
	parkedState    = "chan or select"
	ambiguousState = "chan, select or runnable"
)

// waitStates gives the state of a goroutine that is parked under a function, in the runtime's words.
var waitStates = map[string]string{
	"runtime.chanrecv":                      "chan receive",
	"runtime.chansend":                      "chan send",
	"runtime.selectgo":                      "select",
	"runtime.block":                         "select (no cases)",
	"time.Sleep":                            "sleep",
	"internal/poll.runtime_pollWait":        "IO wait",
	"internal/poll.runtime_Semacquire":      "semacquire",
	"sync.runtime_Semacquire":               "semacquire",
	"sync.runtime_SemacquireWaitGroup":      "sync.WaitGroup.Wait",
	"sync.runtime_SemacquireMutex":          "sync.Mutex.Lock",
	"internal/sync.runtime_SemacquireMutex": "sync.Mutex.Lock",
	"sync.runtime_SemacquireRWMutex":        "sync.RWMutex.Lock",
	"sync.runtime_SemacquireRWMutexR":       "sync.RWMutex.RLock",
	"sync.runtime_notifyListWait":           "sync.Cond.Wait",
}

// threadStates gives the state of a goroutine that holds a thread in a function.
var threadStates = map[string]string{
	"runtime/pprof.writeRuntimeProfile": "running", // It takes the profile.
	"runtime/pprof.readProfile":         "syscall",
	"os/signal.signal_recv":             "syscall",
	"syscall.Syscall":                   "syscall",
	"syscall.Syscall6":                  "syscall",
	"syscall.Syscall9":                  "syscall",
	"syscall.SyscallN":                  "syscall", // Windows
	"syscall.syscall":                   "syscall", // macOS
	"syscall.syscall6":                  "syscall",
	"syscall.syscalln":                  "syscall",
}

// inferState returns the state that a stack shows, or "" if it shows none. It goes by
// the runtime's innermost frames, if the stack has those, and by the one that calls them.
func inferState(stack events.Stack) string {
	// A goroutine can also be stopped on its way into a wait, or out of it.
	mayBeParked := len(stack) > 0 && (stack[0].Function == "runtime.gopark" || !goframe.IsRuntime(stack[0].Function))
	for _, frame := range stack {
		if state := waitStates[frame.Function]; state != "" && mayBeParked {
			return state
		}
		if state := threadStates[frame.Function]; state != "" {
			return state
		}
		if _, inC := goframe.CFunction(frame.Function); inC {
			return "syscall"
		}
		if !goframe.IsRuntime(frame.Function) {
			break
		}
	}
	return ""
}
