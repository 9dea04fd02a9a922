// This file is added to package runtime. The table is read from outside, so entry in read.go must match ownerEntry.

package runtime

import "unsafe"

// The roles, as in package owners.
const (
	ownerHoldsMutex = 1 + iota
	ownerHoldsRead
	ownerAwaitsMutex
	ownerAwaitsWriter
	ownerAwaitsReaders
)

// An ownerEntry has no pointers, so the table keeps no lock or goroutine from being collected.
type ownerEntry struct {
	role  uint32 // zero while the entry is free or being filled
	next  uint32 // in its chain, or in the free list; entry 0 ends both
	lock  uintptr
	goid  uint64
	calls [4]uintptr
}

const ownerChainBits = 12

var (
	ownerLock    mutex
	ownerEntries [1 << 18]ownerEntry
	ownerLast    uint32 // the highest entry that was ever used
	ownerFree    uint32
	ownerChains  [1 << ownerChainBits]uint32
)

func ownerChain(l uintptr) *uint32 {
	return &ownerChains[l*0x9e3779b97f4a7c15>>(64-ownerChainBits)]
}

// ownerAdd records that this goroutine has a role at lock l. ownerLock is held.
//
//go:noinline
func ownerAdd(l uintptr, role uint32) {
	i := ownerFree
	if i != 0 {
		ownerFree = ownerEntries[i].next
	} else {
		ownerLast++
		i = ownerLast
	}
	if int(i) == len(ownerEntries) {
		throw("the table of lock owners is full")
	}
	e, chain := &ownerEntries[i], ownerChain(l)
	e.lock, e.goid, e.calls = l, getg().goid, [4]uintptr{}
	callersFrame := *(*unsafe.Pointer)(unsafe.Pointer(getfp()))
	fpTracebackPCs(callersFrame, e.calls[:])
	e.next, *chain = *chain, i
	e.role = role
}

// ownerRemove frees this goroutine's newest entry with a role at lock l. If it has none and orOldest
// is set, it frees the oldest of any goroutine. ownerLock is held.
func ownerRemove(l uintptr, role uint32, orOldest bool) {
	var found *uint32
	for link := ownerChain(l); *link != 0; link = &ownerEntries[*link].next {
		e := &ownerEntries[*link]
		if e.lock != l || e.role != role {
			continue
		}
		if e.goid == getg().goid {
			found = link
			break
		}
		if orOldest {
			found = link
		}
	}
	if found == nil {
		return
	}
	i := *found
	e := &ownerEntries[i]
	e.role = 0
	*found, e.next, ownerFree = e.next, ownerFree, i
}

// NoteLock is called once a Mutex is taken. The last holder may not have noted its release yet.
//
//go:noinline
func NoteLock(state *int32) {
	l := uintptr(unsafe.Pointer(state))
	lock(&ownerLock)
	ownerRemove(l, ownerHoldsMutex, true)
	ownerAdd(l, ownerHoldsMutex)
	unlock(&ownerLock)
}

// NoteUnlock is called once a Mutex is released, which any goroutine may do for its holder.
// If it is locked again already, another goroutine's entry is the next holder's, and stays.
//
//go:noinline
func NoteUnlock(state *int32) {
	const locked = 1
	lock(&ownerLock)
	ownerRemove(uintptr(unsafe.Pointer(state)), ownerHoldsMutex, *state&locked == 0)
	unlock(&ownerLock)
}

// NoteTryRLock is called once TryRLock has succeeded.
//
//go:noinline
func NoteTryRLock(readerSema *uint32) { ownerBegin(readerSema, ownerHoldsRead) }

// NoteRUnlock is called once a reader has left an RWMutex.
//
//go:noinline
func NoteRUnlock(rw unsafe.Pointer) {
	lock(&ownerLock)
	ownerRemove(uintptr(rw), ownerHoldsRead, true)
	unlock(&ownerLock)
}

// ownerLockOf returns the address of the lock that has the semaphore which a role waits on.
func ownerLockOf(sema *uint32, role uint32) uintptr {
	addr := uintptr(unsafe.Pointer(sema))
	switch role {
	case ownerAwaitsMutex:
		return addr - 4
	case ownerAwaitsReaders:
		return addr - 8
	default:
		return addr - 12
	}
}

//go:noinline
func ownerBegin(sema *uint32, role uint32) {
	lock(&ownerLock)
	ownerAdd(ownerLockOf(sema, role), role)
	unlock(&ownerLock)
}

//go:noinline
func ownerEnd(sema *uint32, role uint32) {
	lock(&ownerLock)
	ownerRemove(ownerLockOf(sema, role), role, false)
	unlock(&ownerLock)
}
