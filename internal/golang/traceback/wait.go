package traceback

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
)

// The states of the goroutines that wait for a lock.
const (
	mutexState     = "sync.Mutex.Lock"
	writeLockState = "sync.RWMutex.Lock"
	readLockState  = "sync.RWMutex.RLock"
)

// semaphoreOffsets says for each of those states how far into the lock its semaphore is.
// An RWMutex begins with the Mutex for its writers, so the two have one address.
var semaphoreOffsets = map[string]uint64{mutexState: 4, writeLockState: 8, readLockState: 12}

// waitsByState has the waits that a state alone tells.
var waitsByState = map[string]dump.Wait{
	"chan receive":            {Kind: dump.WaitReceive},
	"chan send":               {Kind: dump.WaitSend},
	"select":                  {Kind: dump.WaitSelect},
	"chan receive (nil chan)": {Kind: dump.WaitReceive, Detail: "a nil channel"},
	"chan send (nil chan)":    {Kind: dump.WaitSend, Detail: "a nil channel"},
	"select (no cases)":       {Kind: dump.WaitSelect, Detail: "no cases"},
	"sleep":                   {Kind: dump.WaitSleep},
	"IO wait":                 {Kind: dump.WaitNetwork},
	"sync.Cond.Wait":          {Kind: dump.WaitCondition, Detail: "sync.Cond"},
	mutexState:                {Kind: dump.WaitMutex, Detail: "sync.Mutex"},
	writeLockState:            {Kind: dump.WaitWriteLock, Detail: "sync.RWMutex"},
	readLockState:             {Kind: dump.WaitReadLock, Detail: "sync.RWMutex, behind a writer"},
}

// WaitOf returns the kind and the detail of the wait of a goroutine for which [IsOwnWait] is true.
//
// The state does not always tell: before Go 1.24 a WaitGroup has that of any
// semaphore, and a writer that queues behind another has that of a Mutex.
func WaitOf(state string, stack events.Stack) dump.Wait {
	// These suffixes mark a wait inside a bubble of package synctest.
	state = strings.TrimSuffix(strings.TrimSuffix(state, " (durable)"), " (synctest)")
	switch wait, isKnown := waitsByState[state]; {
	case state == mutexState && isWithinSync(stack, "sync.(*RWMutex).Lock"):
		return dump.Wait{Kind: dump.WaitWriteLock, Detail: "sync.RWMutex, behind another writer"}
	case isKnown:
		return wait
	case isWithinSync(stack, "sync.(*WaitGroup).Wait"):
		return dump.Wait{Kind: dump.WaitGroup, Detail: "sync.WaitGroup"}
	case len(stack) > 0 && stack[0].Function == "internal/poll.runtime_Semacquire":
		// This is no lock that can be stuck: a server may have several goroutines read one idle socket.
		return dump.Wait{Kind: dump.WaitOther, Detail: "another task's call on the same file or socket"}
	default:
		return dump.Wait{Kind: dump.WaitOther}
	}
}

// isWithinSync reports whether function is among the frames of package sync that a stack begins with.
func isWithinSync(stack events.Stack, function string) bool {
	for _, frame := range stack {
		if frame.Function == function {
			return true
		}
		if !isInSync(frame.Function) {
			break
		}
	}
	return false
}

func isInSync(function string) bool {
	return strings.HasPrefix(strings.TrimPrefix(function, "internal/"), "sync.")
}

// wait returns what g waits for, or nil if it does not wait by its own doing.
func (g *Goroutine) wait() *dump.Wait {
	if g.System || !IsOwnWait(g.State) {
		return nil
	}
	wait := WaitOf(g.State, g.Stack)
	wait.Age = g.Age
	if g.Leaked {
		wait.Leak.Certainty = dump.Proven
	}
	if g.Lock != 0 {
		wait.Object = "0x" + strconv.FormatUint(g.Lock, 16)
	} else if g.ID != 0 && wait.Kind.IsForHeld() {
		wait.Object = placeOfLocking(g.Stack)
	}
	return &wait
}

// placePrefix begins the object of a wait for a lock whose address is unknown.
const placePrefix = "at "

// placeOfLocking names a lock by the line that takes it, as in "at /src/cache.go:31". A traceback mostly
// lacks the address for the readers of an RWMutex, and a crowd of those must not go unnoticed.
func placeOfLocking(stack events.Stack) string {
	for _, frame := range stack {
		if !isInSync(frame.Function) {
			return placePrefix + frame.File + ":" + strconv.Itoa(frame.Line)
		}
	}
	return ""
}

// IsKnownByPlace reports whether a wait's lock is known only by the line that takes it, and so may be several.
func IsKnownByPlace(wait *dump.Wait) bool {
	return wait != nil && strings.HasPrefix(wait.Object, placePrefix)
}

// lockIn returns the address of the lock that a goroutine waits for, if a call on its stack tells it, or else
// zero. rest follows the function on its line, and semaphore is from [semaphoreOffsets].
func lockIn(function, rest []byte, semaphore uint64) uint64 {
	// None of these functions calls the program back, so each is about the lock that is waited for.
	var offset uint64
	switch string(bytes.TrimPrefix(function, []byte("internal/"))) {
	case "sync.(*Mutex).lockSlow", "sync.(*Mutex).Lock", "sync.(*RWMutex).Lock", "sync.(*RWMutex).RLock":
	case "runtime.semacquire1", "sync.runtime_SemacquireMutex",
		"sync.runtime_SemacquireRWMutex", "sync.runtime_SemacquireRWMutexR":
		offset = semaphore
	default:
		return 0
	}
	address := firstArgument(rest)
	if address <= offset {
		return 0
	}
	return address - offset
}

// firstArgument returns 0x1f of "(0x1f, 0x2)". It returns zero for an inlined call, and for "(0x1f?)":
// the runtime marks a value so if the function no longer needs it, and it is then often a stale one.
func firstArgument(arguments []byte) uint64 {
	const opening = "(0x"
	end := bytes.IndexAny(arguments, ",)")
	if !hasPrefix(arguments, opening) || end < 0 || arguments[end-1] == '?' {
		return 0
	}
	value, err := strconv.ParseUint(string(arguments[len(opening):end]), 16, 64)
	if err != nil {
		return 0
	}
	return value
}
