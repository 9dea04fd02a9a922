package flow

import (
	"encoding/binary"
	"strings"
)

var order = binary.LittleEndian

// A role says how the analysis treats a function. Only the code of the first three is searched for locks.
type role uint8

const (
	ordinary role = iota
	// lockMethod is a method of a lock. It is always followed, and hands no other lock on.
	lockMethod
	// condWait releases a lock for as long as it waits.
	condWait

	// inert changes no lock of package sync.
	inert
	// atomicCall stands where an optimised build has an atomic instruction.
	atomicCall
	// triesLock and triesRLock may acquire their receiver.
	triesLock
	triesRLock
	// signals starts or wakes another goroutine, which may then release a lock for this one.
	signals
	// neverReturns ends a path, and unwinds also runs the deferred calls of all frames.
	neverReturns
	unwinds
	// defersClosure and defersRecord register a deferred call, and runsDeferred makes those of its caller.
	defersClosure
	defersRecord
	runsDeferred
	// These do not follow the calling convention.
	growsStack
	writeBarrier
	duffZero
	duffCopy
	// These are the slow paths of inlined methods.
	slowLock
	slowUnlock
	slowRLock
	slowRUnlock
)

func (r role) isSearched() bool { return r <= condWait }

const (
	// deferredClosureOffset is that of fn in runtime._defer.
	deferredClosureOffset = 24
	// readerSemOffset and readerCountOffset are those of these fields in sync.RWMutex.
	readerSemOffset, readerCountOffset = 12, 16
)

var rolesByName = map[string]role{
	"sync.(*Mutex).lockSlow":          slowLock,
	"sync.(*Mutex).unlockSlow":        slowUnlock,
	"sync.runtime_SemacquireRWMutexR": slowRLock,
	"sync.(*RWMutex).rUnlockSlow":     slowRUnlock,
	"sync.(*Mutex).TryLock":           triesLock,
	"sync.(*RWMutex).TryLock":         triesLock,
	"sync.(*RWMutex).TryRLock":        triesRLock,
	"sync.(*Cond).Wait":               condWait,
	"sync.fatal":                      neverReturns,
	"sync.throw":                      neverReturns,
	"runtime.throw":                   neverReturns,
	"runtime.block":                   neverReturns,
	"runtime.gopanic":                 unwinds,
	"runtime.Goexit":                  unwinds,
	"runtime.deferproc":               defersClosure,
	"runtime.deferprocStack":          defersRecord,
	"runtime.deferreturn":             runsDeferred,
	"runtime.duffzero":                duffZero,
	"runtime.duffcopy":                duffCopy,
	"runtime.newproc":                 signals,
	"runtime.closechan":               signals,
	"runtime.selectgo":                signals,
}

// rolesByPrefix is searched in order.
var rolesByPrefix = []struct {
	prefix string
	role   role
}{
	{"sync.(*Mutex).", lockMethod},
	{"sync.(*RWMutex).", lockMethod},
	{"sync.(*rlocker).", lockMethod},
	{"sync.runtime_", inert},
	{"sync/atomic.", atomicCall},
	{"runtime.chansend", signals},
	{"runtime.chanrecv", signals},
	{"runtime.selectnb", signals},
	{"runtime.panic", neverReturns},
	{"runtime.goPanic", neverReturns},
	{"runtime.morestack", growsStack},
	{"runtime.gcWriteBarrier", writeBarrier},
	{"gcWriteBarrier", writeBarrier},
	{"runtime.", inert},
	{"runtime/internal/", inert},
	{"internal/runtime/", inert},
	{"internal/race.", inert},
	{"internal/bytealg.", inert},
}

func roleOf(name string) role {
	// Since Go 1.24 a sync.Mutex wraps that of internal/sync.
	if strings.HasPrefix(name, "internal/sync.") {
		name = strings.TrimPrefix(name, "internal/")
	}
	if role, ok := rolesByName[name]; ok {
		return role
	}
	for _, entry := range rolesByPrefix {
		if strings.HasPrefix(name, entry.prefix) {
			return entry.role
		}
	}
	if !strings.Contains(name, ".") {
		return inert // the runtime's assembly, such as memeqbody
	}
	return ordinary
}

// slowPathCount returns what a slow path, called with the given first argument, does to which lock.
// The Mutex that writers take is the first field of an RWMutex, so both have one address.
func slowPathCount(r role, argument value) (c count, ok bool) {
	switch r {
	case slowLock:
		return count{lock: lock{argument, Exclusive}, span: span{1, 1}}, true
	case slowUnlock:
		return count{lock: lock{argument, Exclusive}, span: span{-1, -1}}, true
	case slowRLock:
		return count{lock: lock{argument.plus(-readerSemOffset), Shared}, span: span{1, 1}}, true
	case slowRUnlock:
		return count{lock: lock{argument, Shared}, span: span{-1, -1}}, true
	default:
		return count{}, false
	}
}
