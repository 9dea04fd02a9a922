package main

import (
	"os"
	"runtime"
	"strconv"
	"syscall"
)

func init() { scenarios["reexec"] = reexec }

// reexec ROUND calls exec again and again, never from its first thread.
func reexec() {
	round := intArg(1)
	if round == 0 {
		ready()
	}
	for {
		done := make(chan struct{})
		go func() {
			runtime.LockOSThread()
			if syscall.Gettid() != os.Getpid() {
				check(syscall.Exec("/proc/self/exe", []string{"target", "reexec", strconv.Itoa(round + 1)}, nil))
			}
			close(done)
			<-never // This keeps the first thread from the next goroutine.
		}()
		<-done
	}
}
