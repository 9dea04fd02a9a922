package main

import (
	"sync"
	"time"
)

// In each of these, hold takes a lock and parks, and then wait asks for that lock.
var holderCases = []struct {
	name       string
	hold, wait func(*vault)
}{
	{"plain", holdPlainly, (*vault).lock},
	{"defer", holdWithDefer, (*vault).lock},
	{"closure", holdWithClosure, (*vault).lock},
	{"defer-in-loop", holdWithDeferInLoop, (*vault).lock},
	{"nested-loops", holdInNestedLoops, (*vault).lock},
	{"wrapper", holdByWrapper, (*vault).lock},
	{"guard", holdByGuard, (*vault).lock},
	{"callback", func(v *vault) { v.with(stay) }, (*vault).lock},
	{"locker", holdByLocker, (*vault).lock},
	{"transaction", holdByTransaction, (*vault).lock},
	{"switch", holdInSwitch, (*vault).lock},
	{"try", holdByTrying, (*vault).lock},
	{"again", holdAgain, (*vault).lock},
	{"forgotten", holdForGood, (*vault).lock},
	{"large-frame", holdWithLargeFrame, (*vault).lock},
	{"global", holdGlobal, func(*vault) { globalLock.Lock() }},
	{"pointer", holdByPointer, func(v *vault) { v.inner.lock() }},
	{"shard", holdShard, func(v *vault) { v.shards[shardIndex].mu.Lock() }},
	{"writer", holdAsWriter, holdAsReader},
	{"try-read", holdByTryingToRead, holdAsWriter},
	{"once", holdInOnce, holdInOnce},
}

// In each of these, pretend takes the vault's mutex and parks, but the mutex has been released.
var decoyCases = []struct {
	name    string
	pretend func(*vault)
}{
	{"decoy-released", pretendReleased},
	{"decoy-wrapper", pretendByWrapper},
	{"decoy-deferred", pretendByDeferredUnlock},
	{"decoy-callee", pretendByCallee},
	{"decoy-guard", pretendByGuard},
	{"decoy-locker", pretendByLocker},
	{"decoy-transaction", pretendByTransaction},
	{"decoy-cond", pretendByCond},
	{"decoy-go", pretendByGo},
	{"decoy-channel", pretendByChannel},
	{"decoy-handed-on", pretendHandedOn},
	{"decoy-callback", pretendByCallback},
	{"decoy-untaken", pretendUntaken},
	{"decoy-failed-try", pretendByFailedTry},
	{"decoy-alias", pretendByAlias},
	{"decoy-panic", pretendByPanic},
	{"decoy-unlocker", pretendAsUnlocker},
}

var (
	globalLock sync.Mutex
	globalOnce sync.Once
)

func holdNeighbour(v *vault) { v.other.Lock(); stay(); v.other.Unlock() }

func holdPlainly(v *vault)     { v.mu.Lock(); stay(); v.mu.Unlock() }
func holdWithDefer(v *vault)   { v.mu.Lock(); defer v.mu.Unlock(); stay() }
func holdWithClosure(v *vault) { v.mu.Lock(); defer func() { v.n++; v.mu.Unlock() }(); stay() }
func holdByWrapper(v *vault)   { v.countAndLock(); defer v.unlock(); stay() }
func holdByGuard(v *vault)     { defer v.guard()(); stay() }
func holdByLocker(v *vault)    { v.locker.Lock(); stay(); v.locker.Unlock() }
func holdAgain(v *vault) {
	v.mu.Lock()
	v.mu.Unlock()
	v.n++
	v.mu.Lock()
	stay()
	v.mu.Unlock()
}
func holdForGood(v *vault)   { v.lock(); stay(); v.n++ }
func holdGlobal(*vault)      { globalLock.Lock(); stay(); globalLock.Unlock() }
func holdByPointer(v *vault) { v.inner.mu.Lock(); stay(); v.inner.mu.Unlock() }
func holdAsReader(v *vault)  { v.rw.RLock(); stay(); v.rw.RUnlock() }
func holdAsWriter(v *vault)  { v.rw.Lock(); defer v.rw.Unlock(); stay() }
func holdInOnce(*vault)      { globalOnce.Do(stay) }
func lockTwice(v *vault)     { v.with(func() { v.with(stay) }) }

func holdByTransaction(v *vault) {
	tx := v.store.begin()
	defer tx.end()
	stay()
	v.n++
}

func holdWithDeferInLoop(v *vault) {
	for i := 0; i <= v.n; i++ {
		defer time.Sleep(0)
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	stay()
}

func holdInNestedLoops(first *vault) {
	for v := first; v != nil; v = v.inner {
		v.mu.Lock()
		for i := 0; i <= v.n; i++ {
			stay()
		}
		v.mu.Unlock()
	}
}

func holdShard(v *vault) {
	shard := &v.shards[shardIndex]
	shard.mu.Lock()
	stay()
	shard.mu.Unlock()
}

func holdByTrying(v *vault) {
	if v.mu.TryLock() {
		stay()
		v.mu.Unlock()
	}
}

func holdByTryingToRead(v *vault) {
	if v.rw.TryRLock() {
		stay()
		v.rw.RUnlock()
	}
}

func holdWithLargeFrame(v *vault) {
	var table [1000]int
	v.mu.Lock()
	table[v.n] = 1
	stay()
	v.n = table[shardIndex]
	v.mu.Unlock()
}

// holdInSwitch has enough cases for a jump table.
func holdInSwitch(v *vault) {
	v.mu.Lock()
	switch shardIndex {
	case 0:
		v.n = 4
	case 1:
		v.n++
	case 2:
		v.n--
	case 3:
		stay()
	case 4:
		v.n *= 3
	case 5:
		v.n = 9
	case 6:
		v.n = 11
	case 7:
		v.n = 13
	}
	v.mu.Unlock()
}

func pretendReleased(v *vault)         { v.mu.Lock(); v.n++; v.mu.Unlock(); stay(); v.n++ }
func pretendByWrapper(v *vault)        { v.countAndLock(); v.unlock(); stay(); v.n++ }
func pretendByDeferredUnlock(v *vault) { v.mu.Lock(); v.deferUnlock(); stay(); v.n++ }
func pretendByCallee(v *vault)         { v.mu.Lock(); v.stayUnlocked(); v.mu.Unlock() }
func pretendByGuard(v *vault)          { v.guard()(); stay(); v.n++ }
func pretendByLocker(v *vault) {
	v.mu.Lock()
	v.locker.Unlock()
	stay()
	v.locker.Lock()
	v.mu.Unlock()
}
func pretendByTransaction(v *vault) { v.store.begin().end(); stay(); v.store.begin().end() }
func pretendByCond(v *vault)        { v.mu.Lock(); sync.NewCond(&v.mu).Wait(); v.mu.Unlock() }
func pretendByGo(v *vault)          { v.mu.Lock(); go v.unlock(); stay(); v.n++ }
func pretendAsUnlocker(v *vault)    { stay(); v.mu.Unlock() }

func pretendByChannel(v *vault) {
	c := make(chan int)
	go func() { <-c; v.unlock() }()
	v.mu.Lock()
	c <- 1
	stay()
	v.n++
}

func pretendHandedOn(v *vault) {
	v.mu.Lock()
	if isTrue {
		go v.unlock()
	}
	stay()
	if !isTrue {
		v.mu.Unlock()
	}
}

func pretendByCallback(v *vault) {
	v.mu.Lock()
	v.calls[v.n]()
	stay()
	v.calls[1]()
	v.mu.Unlock()
}

func pretendUntaken(v *vault) {
	if !isTrue {
		v.mu.Lock()
	}
	stay()
	if !isTrue {
		v.mu.Unlock()
	}
}

func pretendByFailedTry(v *vault) {
	v.mu.Lock()
	isTaken := v.mu.TryLock()
	v.mu.Unlock()
	stay()
	if isTaken {
		v.mu.Unlock()
	}
}

func pretendByAlias(v *vault) {
	byName := map[string]*vault{"v": v}
	v.mu.Lock()
	byName["v"].mu.Unlock()
	stay()
	v.n++
}

func pretendByPanic(v *vault) {
	defer stay()
	v.mu.Lock()
	defer v.mu.Unlock()
	panic("stay keeps this from ending the process")
}
