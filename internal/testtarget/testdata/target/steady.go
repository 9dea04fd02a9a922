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
	"syscall"
)

// The scenarios of this file look the same whenever they are dumped.

// mixed has seven mounted tasks: three pinned in C with the label tenant=acme,
// two in a system call, one locked, and one running. The 1,000 parked tasks,
// the 20 in the network poller and the signal loop must not count.
func mixed() {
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
	go burn(forever)
	await(1, "runnable", "burn") // as a running goroutine looks while the world is stopped
	ready()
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
	runtime.GOMAXPROCS(2) // on a large machine the collector's workers would use up the rest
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
