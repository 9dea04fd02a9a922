package main

import (
	"runtime"
	"sync"
	"syscall"
	"time"
)

// The scenarios of this file keep each pin until the test has seen it reported, so
// the right count is exact however little CPU the watcher gets.

// leastPinTime is how long a pin of these scenarios lasts if it is reported in time.
const leastPinTime = 50 * time.Millisecond

// rounds N RECORD makes three series of N pins back to back: in waitInC, waitInKernel and
// waitLocked. The first step begins the first round of pins. Each later step ends a round, and the
// last also saves the record.
func rounds() { roundsAfter(0) }

// afterCrowd N RECORD leaves 300 idle threads and keeps 100 pinned in readEmptyPipe. Then
// it is like rounds, on threads that have been quiet for three seconds of the watch.
func afterCrowd() {
	const idle = 300
	pinOnPipe(100)
	release := newPipe()
	var burst sync.WaitGroup
	burst.Add(idle)
	spawn(idle, func() {
		defer burst.Done()
		joinBurst(release.r)
	})
	await(idle, "syscall", "joinBurst")
	must(syscall.Write(release.w, make([]byte, idle)))
	burst.Wait()
	roundsAfter(3 * time.Second)
}

func joinBurst(fd int) { must(syscall.Read(fd, make([]byte, 1))) }

func roundsAfter(quiet time.Duration) {
	count := intArg(1)
	toC, toKernel, toLocked := newPipe(), newPipe(), make(chan struct{}, 1)
	var calls record
	returned := make(chan struct{}, 3)
	repeat := func(function string, wait func()) {
		for i := 0; i < count; i++ {
			began := time.Now()
			wait()
			calls.add(function, began)
			returned <- struct{}{}
		}
	}

	round, roundBegan := 0, time.Time{}
	step = func() {
		if round == 0 {
			time.Sleep(quiet)
			go repeat("waitInC", func() { waitInC(toC.r) })
			go repeat("waitInKernel", func() { waitInKernel(toKernel.r) })
			// The locked waits of one task would count as a single pin, like those of an event loop.
			go repeat("waitLocked", func() { inNewTask(func() { waitLocked(toLocked) }) })
		} else {
			time.Sleep(leastPinTime - time.Since(roundBegan))
			must(syscall.Write(toC.w, []byte{0}))
			must(syscall.Write(toKernel.w, []byte{0}))
			toLocked <- struct{}{}
			for i := 0; i < cap(returned); i++ {
				<-returned
			}
		}
		if round == count {
			calls.save(arg(2))
		}
		round, roundBegan = round+1, time.Now()
	}
	ready()
}

func inNewTask(call func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		call()
	}()
	<-done
}

func waitInKernel(fd int) { must(syscall.Read(fd, make([]byte, 1))) }

func waitLocked(release <-chan struct{}) {
	runtime.LockOSThread()
	<-release
	runtime.UnlockOSThread()
}
