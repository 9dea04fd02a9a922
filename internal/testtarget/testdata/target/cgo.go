//go:build cgo

package main

// #include "native.h"
import "C"

import (
	"syscall"
	"time"
)

func sleepInC(d time.Duration) { C.nap(C.longlong(d)) }

func waitInC(fd int) { C.read_byte(C.int(fd)) }

func computeInC() { C.spin() }

func callThroughC() { C.call_back() }

//export parkInCallback
func parkInCallback() { <-never }

// foreign has 30 threads that C started, and no pin.
func foreign() {
	for i := 0; i < 30; i++ {
		checkErrno(C.start_idle_thread())
	}
	ready()
}

// compute has one task that loops in C: mounted, but not pinned.
func compute() {
	go computeInC()
	await(1, "syscall", "computeInC")
	ready()
}

// callback has two tasks parked in a callback from C: one on a thread that Go
// started, and one on a thread that C started.
func callback() {
	go callThroughC()
	checkErrno(C.start_calling_thread())
	await(2, "chan receive", "parkInCallback")
	ready()
}

func checkErrno(errno C.int) {
	if errno != 0 {
		check(syscall.Errno(errno))
	}
}
