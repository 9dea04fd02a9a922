package main

import (
	"runtime"
	"time"
)

// churn has the parked tasks of stacks, and beside them tasks that start, grow
// their stacks, block briefly and end, without pause.
//
// From the outermost frame in, a churning task's stack is churnTask, then hopA,
// hopB and hopC in rotation, then perhaps churnLeaf. A stack in any other order
// was pieced together from different moments.
func churn() {
	parkEveryWay()
	spawn(16, churnLoop)
	go churnCollect()
	ready()
}

func churnLoop() {
	done := make(chan struct{})
	for round := 0; ; round++ {
		go churnTask(round, done)
		<-done
	}
}

// churnCollect makes the collector scan, shrink and free stacks.
func churnCollect() {
	for {
		runtime.GC()
		time.Sleep(5 * time.Millisecond)
	}
}

//go:noinline
func churnTask(round int, done chan<- struct{}) {
	hopA(round%61, round)
	done <- struct{}{}
}

// The hops' frames differ in size, so that a stale frame does not line up with
// a fresh one.

//go:noinline
func hopA(depth, round int) byte {
	var frame [64]byte
	frame[round%len(frame)] = hopB(depth, round)
	return frame[0]
}

//go:noinline
func hopB(depth, round int) byte {
	var frame [200]byte
	frame[round%len(frame)] = hopC(depth, round)
	return frame[0]
}

//go:noinline
func hopC(depth, round int) byte {
	if depth%7 == 0 {
		churnLeaf(round + depth)
	}
	if depth == 0 {
		return 0
	}
	return hopA(depth-1, round)
}

//go:noinline
func churnLeaf(choice int) {
	const moment = 50 * time.Microsecond
	switch choice % 4 {
	case 0:
		runtime.Gosched()
	case 1:
		time.Sleep(moment)
	case 2:
		sleepInKernel(moment)
	case 3:
		sleepInC(moment)
	}
}
