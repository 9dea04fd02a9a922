package main

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"syscall"
	"unsafe"
)

// raw has one task blocked in a RawSyscall, which holds a processor. The world
// cannot be stopped, so the command "stack" never answers.
func raw() {
	pinRaw(emptyPipe.r)
	ready()
}

// wedged is raw plus a collection that waits for ever to stop the world. No Go
// code runs after that, so a child prints "ready", and it is the raw read that
// notices the end of stdin.
func wedged() {
	runtime.LockOSThread()
	announcer := selfCommand("announce-wedged", fmt.Sprintf("/proc/%d/task/%d/status", os.Getpid(), syscall.Gettid()))
	announcer.Stdout = os.Stdout
	startChild(announcer)
	pinRaw(syscall.Stdin)
	must(lifelines[0].Write([]byte("collecting\n")))
	runtime.GC()
}

// announceWedged STATUS prints "ready" once the thread with that status file
// is stopping the world. Such a thread wakes every 100 µs to preempt the rest
// again; nothing else that runtime.GC does sleeps nearly as often.
func announceWedged() {
	var line string
	must(fmt.Scanln(&line))
	before := timesSlept(arg(1))
	poll(func() bool { return timesSlept(arg(1)) > before+200 })
	ready()
}

func timesSlept(statusPath string) int {
	_, rest, _ := strings.Cut(string(must(os.ReadFile(statusPath))), "\nvoluntary_ctxt_switches:")
	return must(strconv.Atoi(strings.Fields(rest)[0]))
}

// pinRaw returns once a task is blocked in readRaw. It asks the kernel, since
// to the runtime that task is running.
func pinRaw(fd int) {
	runtime.GOMAXPROCS(2)  // One is to be held, and one is for the rest.
	debug.SetGCPercent(-1) // A collection would wedge the process.
	go readRaw(fd)
	call := fmt.Sprintf("%d %#x ", syscall.SYS_READ, fd)
	poll(func() bool {
		for _, path := range must(filepath.Glob("/proc/self/task/*/syscall")) {
			if current, err := os.ReadFile(path); err == nil && strings.HasPrefix(string(current), call) {
				return true
			}
		}
		return false
	})
}

// readRaw exits the process at the end of the file. The runtime's preemption
// signals only restart the read.
func readRaw(fd int) {
	var b byte
	for {
		n, _, _ := syscall.RawSyscall(syscall.SYS_READ, uintptr(fd), uintptr(unsafe.Pointer(&b)), 1)
		if n == 0 {
			os.Exit(0)
		}
	}
}
