package main

import (
	"os"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"
)

// Tests know the functions of this file by name, as the sites of pins.

const forever = 24 * time.Hour

var (
	never     = make(chan struct{})
	emptyPipe = newPipe()
	burnt     atomic.Uint64 // keeps the compiler from removing burn's loop
)

// A pipe has blocking descriptors, unlike os.Pipe, and no finalizer to close them.
type pipe struct{ r, w int }

func newPipe() pipe {
	var fds [2]int
	check(syscall.Pipe2(fds[:], syscall.O_CLOEXEC))
	return pipe{r: fds[0], w: fds[1]}
}

func park() { <-never }

func readEmptyPipe() { must(syscall.Read(emptyPipe.r, make([]byte, 1))) }

func control() { must(syscall.Read(emptyPipe.r, make([]byte, 1))) }

// pinOnPipe returns once n new tasks are pinned in readEmptyPipe.
func pinOnPipe(n int) {
	spawn(n, readEmptyPipe)
	await(n, "syscall", "readEmptyPipe")
}

func openFIFO(path string) { check(must(os.Open(path)).Close()) }

func sleepInKernel(d time.Duration) {
	remaining := syscall.NsecToTimespec(int64(d))
	for {
		if err := syscall.Nanosleep(&remaining, &remaining); err != syscall.EINTR {
			check(err)
			return
		}
	}
}

func sleepLocked(d time.Duration) {
	runtime.LockOSThread()
	time.Sleep(d)
	runtime.UnlockOSThread()
}

// burn computes for d, and reads the clock rarely so that it is nearly always
// the innermost frame.
//
//go:noinline
func burn(d time.Duration) {
	x := uint64(1)
	for deadline := time.Now().Add(d); time.Now().Before(deadline); {
		for i := 0; i < 50_000; i++ {
			x ^= x<<13 + 1
		}
	}
	burnt.Store(x)
}
