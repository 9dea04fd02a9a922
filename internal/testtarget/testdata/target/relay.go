package main

import "sync"

func init() { scenarios["relay"] = relay }

// relay has one task that holds a lock, and 20 that wait for it. At each step the lock passes to another, and
// the last holder queues again, so that the stacks are as before. Each step also leaves 40 more tasks in leftBehind.
func relay() {
	const waiters, gain = 20, 40
	r := &relayRace{taken: make(chan struct{}), release: make(chan struct{}), again: make(chan struct{})}
	settle := func() {
		awaitAtLock(waiters, "runLeg")
		await(1, "chan receive", "runLeg")
	}
	spawn(1+waiters, func() {
		for {
			r.runLeg()
			<-r.again
		}
	})
	<-r.taken
	settle()

	never, left := make(chan struct{}), 0
	step = func() {
		r.release <- struct{}{}
		<-r.taken
		r.again <- struct{}{}
		settle()
		spawn(gain, func() { leftBehind(never) })
		left += gain
		await(left, "chan receive", "leftBehind")
	}
	ready()
}

type relayRace struct {
	baton                 sync.Mutex
	taken, release, again chan struct{}
}

//go:noinline
func (r *relayRace) runLeg() {
	r.baton.Lock()
	defer r.baton.Unlock()
	r.taken <- struct{}{}
	<-r.release
}

//go:noinline
func leftBehind(never <-chan struct{}) { <-never }
