//go:build linux

package main

import (
	"runtime"
	"syscall"
	"time"
)

// startPins keeps 12 tasks pinned in readPipe and 2 in holdThread, and pins one
// for 350 ms in nap twice a second.
func startPins() {
	var pipe [2]int
	check(syscall.Pipe(pipe[:]))
	for range 12 {
		go readPipe(pipe[0])
	}
	for range 2 {
		go holdThread()
	}
	repeat(2, nap)
}

func readPipe(fd int) {
	_, err := syscall.Read(fd, make([]byte, 1))
	check(err)
}

func holdThread() {
	runtime.LockOSThread()
	<-make(chan struct{})
}

func nap() {
	left := syscall.NsecToTimespec(int64(350 * time.Millisecond))
	for syscall.Nanosleep(&left, &left) == syscall.EINTR {
		continue // with the time that is left
	}
}
