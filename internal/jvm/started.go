//go:build linux

package jvm

// countStarted returns how many virtual threads the program has made, or zero if that is unknown.
//
// All threads take their ids from one counter, so this is what is left of it without the threads that the
// kernel has now and the platform threads that have ended. A Thread that is never started counts as a task.
// The JVM makes a few such for itself.
func (r *reader) countStarted() uint64 {
	if !r.OK() {
		return 0
	}
	counts := r.CountThreads()
	threads, err := r.kernel.Threads()
	if r.TakeFault() != nil || err != nil {
		return 0 // No count is worth the rest of the attempt.
	}
	return counts.IDs - min(counts.IDs, counts.Ended+uint64(threads))
}

// startedSoFar returns the count for a summary, given a result of [reader.countStarted] and the live tasks.
func (p *Process) startedSoFar(counted uint64, tasks int) uint64 {
	if counted != 0 {
		counted = max(counted, uint64(tasks))
	}
	return p.started.Raise(counted)
}
