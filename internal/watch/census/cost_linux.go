package census

import (
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// cpuTimeOf runs a job, and returns the CPU time that it has taken. The clock on the wall would not
// do, since a look sleeps, and waits for a CPU on a busy machine.
//
// Other threads work for the job too, such as those of the garbage collector. They cannot be told from
// the threads of an application that the agent runs in, so their time counts for at most as much again.
func cpuTimeOf(job func()) time.Duration {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	process, thread := readClock(unix.CLOCK_PROCESS_CPUTIME_ID), readClock(unix.CLOCK_THREAD_CPUTIME_ID)
	job()
	thread = readClock(unix.CLOCK_THREAD_CPUTIME_ID) - thread
	return min(readClock(unix.CLOCK_PROCESS_CPUTIME_ID)-process, 2*thread)
}

func readClock(clock int32) time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(clock, &now) // It fails only for an unknown clock.
	return time.Duration(now.Nano())
}
