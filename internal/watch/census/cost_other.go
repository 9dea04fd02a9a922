//go:build !linux

package census

import "time"

// cpuTimeOf runs a job, and returns how long it has taken. This platform has no reader to take a census with.
func cpuTimeOf(job func()) time.Duration {
	start := time.Now()
	job()
	return time.Since(start)
}
