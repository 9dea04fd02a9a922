package main

import (
	"context"
	"net"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"
)

// The scenarios of this file look the same whenever they are dumped.

// mixed has seven mounted tasks: three pinned in C with the label tenant=acme,
// two in a system call, one locked, and one running. The 1,000 parked tasks,
// the 20 in the network poller and the signal loop must not count.
func mixed() {
	blockMixed()
	go burn(forever)
	await(1, "runnable", "burn") // A running goroutine looks so while the world is stopped.
	ready()
}

// mixedSteady is mixed, but its running task is in spin and never leaves its carrier, whereas the scheduler
// takes burn off every 10 ms. The world cannot be stopped, so the command "stack" never answers.
func mixedSteady() {
	runtime.GOMAXPROCS(2)  // One is for spin, and one for the rest.
	debug.SetGCPercent(-1) // A collection would wedge the process.
	blockMixed()
	var spinning atomic.Bool
	go spin(&spinning)
	for !spinning.Load() {
		sleepInKernel(time.Millisecond) // A timer could be stuck on spin's processor.
	}
	ready()
}

// spin cannot be preempted: its thread blocks the signal for that, and its loop makes no call.
func spin(spinning *atomic.Bool) {
	const sigBlock = 0
	signals := uint64(1) << (syscall.SIGURG - 1)
	_, _, errno := syscall.RawSyscall6(
		syscall.SYS_RT_SIGPROCMASK, sigBlock, uintptr(unsafe.Pointer(&signals)), 0, unsafe.Sizeof(signals), 0, 0)
	if errno != 0 {
		check(errno)
	}
	spinning.Store(true)
	for {
	}
}

// blockMixed sets up the tasks of mixed that do not run.
func blockMixed() {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGUSR1)
	spawn(1000, park)
	spawn(20, acceptNothing)
	withLabels([]string{"tenant", "acme"}, func() {
		spawn(3, func() { sleepInC(forever) })
	})
	go sleepLocked(forever)
	pinOnPipe(2)
	await(20, "IO wait", "acceptNothing")
	await(3, "syscall", "sleepInC")
	awaitBlocked()
}

// semaphore has four pins, and 200 tasks that wait for a slot without a carrier.
func semaphore() {
	slots := make(chan struct{}, 4)
	spawn(cap(slots)+200, func() {
		slots <- struct{}{}
		sleepInC(forever)
	})
	await(cap(slots), "syscall", "sleepInC")
	awaitBlocked()
	ready()
}

// children has ten tasks that each wait for a child. The details are the pids.
func children() {
	pids := make([]string, 10)
	for i := range pids {
		child := startIdleChild()
		pids[i] = strconv.Itoa(child.Process.Pid)
		go waitForChild(child)
	}
	await(len(pids), "syscall", "waitForChild")
	ready(pids...)
}

// residue has 200 idle threads, left by pins that have ended.
func residue() {
	const burst = 200
	pinOnPipe(burst)
	must(syscall.Write(emptyPipe.w, make([]byte, burst)))
	poll(func() bool { return !strings.Contains(allStacks(), ".readEmptyPipe(") })
	ready()
}

// pinned N has N tasks pinned in readEmptyPipe.
func pinned() {
	pinOnPipe(intArg(1))
	ready()
}

// limit uses more than 80% of its own limit of 200 threads.
func limit() {
	runtime.GOMAXPROCS(2) // On a large machine the collector's workers would use up the rest.
	debug.SetMaxThreads(200)
	pinOnPipe(165)
	ready()
}

func acceptNothing() { must(listenTCP().Accept()) }

func listenTCP() net.Listener { return must(net.Listen("tcp", "127.0.0.1:0")) }

// withLabels calls f, whose new goroutines inherit the pairs of key and value.
func withLabels(pairs []string, f func()) {
	pprof.Do(context.Background(), pprof.Labels(pairs...), func(context.Context) { f() })
}
