package main

import (
	"errors"
	"log"
	"runtime/metrics"
	"sync"
	"syscall"
	"time"
)

func init() { scenarios["crowd"] = crowd }

// shared is global, so the tasks that wait on it have not leaked.
var shared = make(chan struct{})

// crowd starts PARKED tasks that wait on a channel, and PINNED tasks that each
// hold a carrier in a system call.
func crowd(sizes []int) error {
	if len(sizes) != 2 {
		return errors.New("usage: load crowd PARKED PINNED")
	}
	parked, pinned := sizes[0], sizes[1]

	// Unlike os.Pipe's, these descriptors block the thread that reads them.
	var pipe [2]int
	if err := syscall.Pipe(pipe[:]); err != nil {
		return err
	}
	for range pinned {
		go pin(pipe[0])
	}
	awaitSyscalls(pinned)

	var started sync.WaitGroup
	started.Add(parked)
	for range parked {
		go park(&started, shared)
	}
	started.Wait()
	return nil
}

// park and pin are the names that the harness looks for in a dump.
func park(started *sync.WaitGroup, never <-chan struct{}) {
	started.Done()
	<-never
}

func pin(emptyPipe int) {
	_, err := syscall.Read(emptyPipe, make([]byte, 1))
	log.Fatalf("a pinned task woke: %v", err)
}

// awaitSyscalls returns once n tasks are in system calls.
func awaitSyscalls(n int) {
	inSyscall := []metrics.Sample{{Name: "/sched/goroutines/not-in-go:goroutines"}}
	for {
		metrics.Read(inSyscall)
		if inSyscall[0].Value.Uint64() >= uint64(n) {
			return
		}
		time.Sleep(time.Millisecond)
	}
}
