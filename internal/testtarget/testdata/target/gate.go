package main

import (
	"os/exec"
	"runtime"
	"sync/atomic"
	"time"
)

func init() {
	scenarios["event-loop"] = eventLoop
	scenarios["supervisor"] = supervisor
}

// eventLoop has a locked task that waits in awaitTicks for a tick every 50 ms. A step lasts ten ticks.
func eventLoop() {
	var ticks atomic.Int64
	go awaitTicks(&ticks)
	step = func() {
		for end := ticks.Load() + 10; ticks.Load() < end; {
			time.Sleep(time.Millisecond)
		}
	}
	ready()
}

func awaitTicks(ticks *atomic.Int64) {
	runtime.LockOSThread()
	for range time.Tick(50 * time.Millisecond) {
		ticks.Add(1)
	}
}

// supervisor has one pin, in superviseChild, which lasts as long as the program.
func supervisor() {
	child := exec.Command("cat")
	must(child.StdinPipe()) // The child ends when the program's exit closes this.
	check(child.Start())
	go superviseChild(child)
	ready()
}

func superviseChild(child *exec.Cmd) { _ = child.Wait() }
