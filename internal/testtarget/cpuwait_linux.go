package testtarget

import (
	"os"
	"testing"
	"time"

	"github.com/prometheus/procfs"
)

// MeasureCPUWait returns a function that says how long the threads of some processes have waited for a
// CPU since this call, by the kernel's account. The processes must still be alive when it is called.
//
// That time is all that a busy machine can add to a measurement. A test that adds it to its tolerance
// is strict on a quiet machine, and does not fail by chance on a busy one.
func MeasureCPUWait(t testing.TB, pids ...int) func() time.Duration {
	t.Helper()
	if _, err := os.Stat("/proc/self/schedstat"); err != nil {
		Skip(t, "the kernel does not count waits for a CPU: "+err.Error())
	}
	before, stolenBefore := cpuWaits(t, pids), stolenTime(t)
	return func() time.Duration {
		t.Helper()
		total := stolenTime(t) - stolenBefore
		for tid, wait := range cpuWaits(t, pids) {
			total += wait - before[tid]
		}
		return total
	}
}

// cpuWaits returns the time that each thread has spent in a run queue.
func cpuWaits(t testing.TB, pids []int) map[int]time.Duration {
	t.Helper()
	waits := map[int]time.Duration{}
	for _, pid := range pids {
		threads, err := procfs.AllThreads(pid)
		check(t, err)
		for _, thread := range threads {
			if stat, err := thread.Schedstat(); err == nil { // Otherwise the thread has just ended.
				waits[thread.PID] = time.Duration(stat.WaitingNanoseconds)
			}
		}
	}
	return waits
}

// stolenTime returns how long a hypervisor has withheld the machine's CPUs, which no run queue shows.
func stolenTime(t testing.TB) time.Duration {
	t.Helper()
	fs, err := procfs.NewDefaultFS()
	check(t, err)
	stat, err := fs.Stat()
	check(t, err)
	return time.Duration(stat.CPUTotal.Steal * float64(time.Second))
}
