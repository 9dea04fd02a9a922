package main

import (
	"container/list"
	"runtime/debug"
	"sync"
	"time"
)

// These scenarios are leaks that vtdiag why must explain, and a healthy program that resembles them.
func init() {
	scenarios["chan-leak"] = chanLeak
	scenarios["leak-crowd"] = leakCrowd
	scenarios["leak-mixed"] = leakMixed
	scenarios["leak-rotating"] = leakRotating
}

// askOnce gives up on its answer, and so leaks the task that would send it.
//
//go:noinline
func askOnce() (isAnswered bool) {
	answer := make(chan int)
	go func() {
		time.Sleep(5 * time.Millisecond)
		answer <- 1
	}()
	select {
	case <-answer:
		return true
	default:
		return false
	}
}

// chanLeak leaks 5,000 tasks, and then 500 a second.
func chanLeak() {
	for leaked := 0; leaked < 5000; {
		if !askOnce() {
			leaked++
		}
	}
	await(5000, "chan send", "askOnce.func1")
	go func() {
		for range time.Tick(100 * time.Millisecond) {
			spawn(50, func() { askOnce() })
		}
	}()
	ready()
}

//go:noinline
func shipBox(room *stockroom, dock chan int) {
	room.mu.Lock()
	defer room.mu.Unlock()
	dock <- room.boxes
}

//go:noinline
func loadBox(room *stockroom, dock chan int) {
	countBoxes(room)
	<-dock
}

// leakMixed has a deadlock of a global lock and a channel. The holder sends to a task that needs the lock first.
func leakMixed() {
	dock := make(chan int)
	go shipBox(northRoom, dock)
	await(1, "chan send", "shipBox")
	go loadBox(northRoom, dock)
	awaitAtLock(1, "loadBox")
	spawn(hangCrowd, func() { countBoxes(northRoom) })
	awaitAtLock(1+hangCrowd, "countBoxes")
	ready()
}

var idleWorkers struct {
	sync.Mutex
	inboxes list.List
}

//go:noinline
func awaitJob(inbox chan int) { <-inbox }

// leakRotating is healthy. The only references to the channels of its idle workers are in a list that never rests,
// so a search that follows the list loses some of them.
func leakRotating() {
	const workers = 200
	for i := 0; i < workers; i++ {
		inbox := make(chan int)
		idleWorkers.inboxes.PushBack(inbox)
		go awaitJob(inbox)
	}
	await(workers, "chan receive", "awaitJob")
	go func() {
		for inboxes := &idleWorkers.inboxes; ; time.Sleep(20 * time.Microsecond) {
			for i := 0; i < workers/4; i++ {
				idleWorkers.Lock()
				inboxes.PushBack(inboxes.Remove(inboxes.Front()))
				idleWorkers.Unlock()
			}
		}
	}()
	ready()
}

// leakCrowd has so many tasks on a global channel that a search tries its shortcut. A step leaks one more.
func leakCrowd() {
	spawn(10_000, park)
	await(10_000, "chan receive", "park")
	step = func() {
		go awaitJob(make(chan int))
		await(1, "chan receive", "awaitJob")
		debug.FreeOSMemory()
	}
	ready()
}
