package census

import (
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// cpuTimeOf runs a job that stays on its goroutine, and returns the CPU time that it has taken.
//
// The clock on the wall would not do, since a look sleeps, and waits for a CPU on a busy machine.
// Nor would that of the process, which counts the polls, and the application that the agent runs in.
func cpuTimeOf(job func()) time.Duration {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	before := threadTime()
	job()
	return threadTime() - before
}

func threadTime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &now) // It fails only for an unknown clock.
	return time.Duration(now.Nano())
}
