package main

import (
	"flag"
	"fmt"
	"reflect"
	"sync"
	"time"
)

// stacks has tasks parked in every way that makes a traceback hard to get right.
func stacks() {
	parkEveryWay()
	ready()
}

func parkEveryWay() {
	var held sync.Mutex
	held.Lock()
	var pending sync.WaitGroup
	pending.Add(1)

	for _, f := range []func(){
		inlinedOuter,
		parkInDefer,
		parkInPanic,
		parkAfterFault,
		parkInSelect,
		acceptNothing,
		readEmptyPipe,
		held.Lock,
		pending.Wait,
		(&box[string]{}).wait,
		waiter(embedding{}).wait,
		func() { parkGeneric(1.5) },
		func() { recurse(300) },
		func() { reflect.ValueOf(park).Call(nil) },
		func() { sleepInC(forever) },
		func() { sleepLocked(forever) },
		func() { time.Sleep(forever) },
		func() { make(chan int) <- 1 },
		func() { <-(chan int)(nil) },
		func() { select {} },
		func() { waitForCondition(sync.NewCond(new(sync.Mutex))) },
	} {
		go f()
	}
	go recurse(1) // A go statement with arguments starts in a wrapper.

	withLabels([]string{"tenant", "acme", "route", "/pay"}, func() { go parkWithLabels() })
	// Up to Go 1.23 labels are a map, whose first bucket holds eight.
	var many []string
	for i := 0; i < 20; i++ {
		many = append(many, fmt.Sprint("key", i), fmt.Sprint("value", i))
	}
	withLabels(many, func() { go parkWithManyLabels() })

	await(1, "IO wait", "acceptNothing")
	await(1, "syscall", "readEmptyPipe")
	await(1, "syscall", "sleepInC")
	awaitBlocked()
}

func inlinedOuter()  { inlinedMiddle() }
func inlinedMiddle() { inlinedInner() }
func inlinedInner()  { park() }

func parkWithLabels()     { park() }
func parkWithManyLabels() { park() }

func parkInDefer() { defer park() }

func parkInPanic() {
	defer park()
	panic("never printed")
}

var nowhere *int

// parkAfterFault has a frame that a signal interrupted, whose pc is therefore
// not a return address.
func parkAfterFault() {
	defer park()
	*nowhere = 1
}

func parkInSelect() {
	select {
	case <-never:
	case <-time.After(forever):
	}
}

func waitForCondition(cond *sync.Cond) {
	cond.L.Lock()
	cond.Wait()
}

//go:noinline
func parkGeneric[T comparable](T) { park() }

//go:noinline
func recurse(depth int) {
	if depth == 1 {
		park()
		return
	}
	recurse(depth - 1)
}

type waiter interface{ wait() }

type box[T comparable] struct{ value T }

func (*box[T]) wait() { park() }

// embedding gets its method through a generated wrapper, which tracebacks hide.
type embedding struct {
	padding int
	embedded
}

type embedded struct{}

func (embedded) wait() { park() }

// deep DEPTH... pins a task in readEmptyPipe under each number of calls of descend, plus one.
func deep() {
	for i := 1; i < flag.NArg(); i++ {
		go descend(intArg(i))
	}
	await(flag.NArg()-1, "syscall", "readEmptyPipe")
	ready()
}

//go:noinline
func descend(depth int) {
	if depth == 0 {
		readEmptyPipe()
	}
	descend(depth - 1)
}
