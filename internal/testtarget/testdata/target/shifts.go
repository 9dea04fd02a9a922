package main

import (
	"context"
	"runtime"
	"runtime/pprof"
	"strings"
	"sync"
)

func init() {
	scenarios["shifts"] = shifts
	scenarios["holder-in-crowd"] = holderInCrowd
	scenarios["starts"] = starts
}

// starts has each step start 1,000 goroutines, of which 10 stay. It also raises and lowers GOMAXPROCS.
func starts() {
	processors := 8
	step = func() {
		runtime.GOMAXPROCS(processors)
		processors = 9 - processors
		var parents sync.WaitGroup
		for i := 0; i < 10; i++ {
			parents.Add(1)
			go func() {
				for j := 0; j < 99; j++ {
					ended := make(chan struct{})
					go close(ended)
					<-ended
				}
				parents.Done()
				park()
			}()
		}
		parents.Wait()
		poll(func() bool { return !isAnyOtherBusy() })
	}
	ready()
}

// A shiftOrder is what a worker of shifts is to do next.
type shiftOrder int

const (
	comeBack shiftOrder = iota
	changeSides
	quit
)

// shifts has crowds of tasks with the label "case". Each step has some workers make 256 turns, some wait
// at another line, and some give way to new ones. It lowers the counter of the WaitGroup that one
// crowd waits for, and lets one of the senders to a full channel go. Two steps in three end with a collection.
func shifts() {
	const workers, others = 600, 40
	spawn := func(name string, work func()) {
		go func() {
			pprof.SetGoroutineLabels(shiftLabels(name))
			work()
		}()
	}
	inboxes := make([]chan shiftOrder, workers)
	hire := func(i int) {
		inbox := make(chan shiftOrder)
		inboxes[i] = inbox
		spawn("worker", func() { workShifts(inbox) })
	}
	for i := range inboxes {
		hire(i)
	}
	var group sync.WaitGroup
	var mutex sync.Mutex
	full := make(chan int, 3)
	group.Add(1000)
	mutex.Lock()
	for i := 0; i < others; i++ {
		spawn("group", group.Wait)
		spawn("mutex", mutex.Lock)
		spawn("sender", func() { full <- 1 })
	}
	settle := func() { poll(func() bool { return !isAnyOtherBusy() }) }
	settle()
	runtime.GC() // The first collection of a program has no time to stamp the waits with.
	runtime.GC()

	steps := 0
	step = func() {
		steps++
		for i := steps % 30; i+2 < workers; i += 30 {
			inboxes[i+1] <- changeSides
			inboxes[i+2] <- quit
			hire(i + 2)
			for turn := 0; turn < 256; turn++ {
				inboxes[i] <- comeBack
				runtime.Gosched()
			}
		}
		group.Done()
		<-full
		settle()
		if steps%3 != 0 {
			runtime.GC()
		}
	}
	ready()
}

var shiftContexts sync.Map

// shiftLabels returns one set of labels for each name, so that the tasks with a name are one group.
func shiftLabels(name string) context.Context {
	ctx, _ := shiftContexts.LoadOrStore(name, pprof.WithLabels(context.Background(), pprof.Labels("case", name)))
	return ctx.(context.Context)
}

func workShifts(inbox chan shiftOrder) {
	isLeft := true
	for turns := 0; turns >= 0; turns++ {
		var next shiftOrder
		if isLeft {
			next = <-inbox
		} else {
			next = receiveOnTheRight(inbox)
		}
		if next == quit {
			return
		}
		isLeft = isLeft != (next == changeSides)
	}
}

//go:noinline
func receiveOnTheRight(inbox chan shiftOrder) shiftOrder { return <-inbox }

// holderInCrowd has 200 tasks with one stack, each of which holds a lock of its own, beside 200 that hold none.
// The task "waiter" waits for the lock of the last, whose id is the detail "holder".
func holderInCrowd() {
	never, ids := make(chan struct{}), make(chan string)
	var last *sync.Mutex
	var holder string
	for i := 0; i < 200; i++ {
		last = new(sync.Mutex)
		go holdInCrowd(last, ids, never)
		holder = <-ids
		go func() { <-never }()
	}
	startWait("waiter", "", last.Lock)
	runtime.GC()
	runtime.GC()
	ready("holder=" + holder)
}

//go:noinline
func holdInCrowd(mutex *sync.Mutex, ids chan string, never chan struct{}) {
	header := make([]byte, 64)
	id := strings.Fields(string(header[:runtime.Stack(header, false)]))[1]
	mutex.Lock()
	ids <- id
	<-never
	mutex.Unlock()
}
