package main

import (
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"
)

func init() {
	scenarios["holders"] = startHolders
	scenarios["running-holder"] = startRunningHolder
	scenarios["holder-crowd"] = startHolderCrowd
}

// A vault has locks of every kind. Each case gets one of its own.
type vault struct {
	n      int
	mu     sync.Mutex
	other  sync.Mutex
	rw     sync.RWMutex
	inner  *vault
	locker sync.Locker
	store  txStore
	calls  []func()
	shards [8]struct {
		data [3]int
		mu   sync.Mutex
	}
}

// vaults keeps them all reachable.
var vaults []*vault

func newVault() *vault {
	v := &vault{inner: new(vault)}
	v.locker, v.store, v.calls = &v.mu, v, []func(){v.unlock, v.lock}
	vaults = append(vaults, v)
	return v
}

// These keep the compiler from knowing which way a branch goes.
var (
	isTrue     = true
	shardIndex = 3
)

var neverSent = make(chan int)

//go:noinline
func stay() { <-neverSent }

//go:noinline
func (v *vault) lock() { v.mu.Lock() }

//go:noinline
func (v *vault) unlock() { v.mu.Unlock() }

//go:noinline
func (v *vault) countAndLock() { v.n++; v.lock() }

//go:noinline
func (v *vault) with(f func()) { v.mu.Lock(); defer v.mu.Unlock(); f() }

//go:noinline
func (v *vault) guard() func() { v.mu.Lock(); return v.mu.Unlock }

//go:noinline
func (v *vault) stayUnlocked() { v.mu.Unlock(); stay(); v.mu.Lock() }

//go:noinline
func (v *vault) deferUnlock() { defer v.mu.Unlock(); v.n++ }

// A txStore hands out transactions that hold its lock, as a database does.
type txStore interface{ begin() interface{ end() } }

type vaultTx struct{ v *vault }

//go:noinline
func (v *vault) begin() interface{ end() } { v.mu.Lock(); return &vaultTx{v} }

//go:noinline
func (t *vaultTx) end() { t.v.mu.Unlock() }

func goroutineID() string {
	buf := make([]byte, 64)
	return strings.Fields(string(buf[:runtime.Stack(buf, false)]))[1]
}

// startAndSettle runs f on a new goroutine, and returns its id once that has parked or ended.
func startAndSettle(f func(*vault), v *vault) string {
	ids := make(chan string, 1)
	go func() { ids <- goroutineID(); f(v) }()
	id := <-ids
	poll(func() bool {
		stacks := allStacks()
		return !strings.Contains(stacks, "goroutine "+id+" [runn") && !strings.Contains(stacks, " [runnable")
	})
	return id
}

// startHolders reports NAME=WAITER:HOLDER,... for each case, as ids. A decoy has no live holder.
func startHolders() {
	var details []string
	report := func(name, waiter string, holders ...string) {
		details = append(details, fmt.Sprintf("%s=%s:%s", name, waiter, strings.Join(holders, ",")))
	}
	for _, c := range holderCases {
		v := newVault()
		holder := startAndSettle(c.hold, v)
		startAndSettle(holdNeighbour, v)
		report(c.name, startAndSettle(c.wait, v), holder)
	}
	for _, c := range decoyCases {
		v := newVault()
		startAndSettle(c.pretend, v)
		startAndSettle((*vault).lock, v) // It ends, so no true holder can contradict the decoy.
		report(c.name, startAndSettle((*vault).lock, v))
	}

	v := newVault()
	self := startAndSettle(lockTwice, v)
	report("twice", self, self)

	v = newVault()
	readers := []string{startAndSettle(holdAsReader, v), startAndSettle(holdAsReader, v)}
	writer := startAndSettle(holdAsWriter, v)
	report("readers", writer, readers...)
	report("reader-behind-writer", startAndSettle(holdAsReader, v), writer)
	report("writer-behind-writer", startAndSettle(holdAsWriter, v), writer)
	ready(details...)
}

var isSpinning atomic.Bool

func holdAndSpin(v *vault) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for isSpinning.Store(true); isTrue; {
		v.n += len(fmt.Sprint(v.n))
	}
}

func startRunningHolder() {
	v, ids := newVault(), make(chan string)
	go func() { ids <- goroutineID(); holdAndSpin(v) }()
	holder := <-ids
	poll(isSpinning.Load)
	go func() { ids <- goroutineID(); v.lock() }()
	waiter := <-ids
	await(1, "sync.Mutex.Lock", "lock")
	ready("running=" + waiter + ":" + holder)
}

// startHolderCrowd starts N goroutines with one stack that each hold a lock. Only the last of those is contended.
func startHolderCrowd() {
	var started sync.WaitGroup
	var v *vault
	ids := make(chan string, 1)
	for n := intArg(1); n > 0; n-- {
		v = new(vault)
		started.Add(1)
		go func(v *vault, isLast bool) {
			v.mu.Lock()
			defer v.mu.Unlock()
			if isLast {
				ids <- goroutineID()
			}
			started.Done()
			time.Sleep(time.Hour)
		}(v, n == 1)
	}
	started.Wait()
	holder := <-ids
	go func() { ids <- goroutineID(); v.lock() }()
	waiter := <-ids
	poll(func() bool { return hasWaiter(&v.mu) })
	ready("crowd=" + waiter + ":" + holder)
}

// hasWaiter reads the count in a mutex's first word, which is far cheaper than listing a crowd.
func hasWaiter(mu *sync.Mutex) bool {
	const waiterShift = 3
	return atomic.LoadInt32((*int32)(unsafe.Pointer(mu)))>>waiterShift > 0
}
