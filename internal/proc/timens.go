//go:build linux

package proc

import (
	"fmt"
	"os"
	"time"
)

// Monotonic returns the time on the process's monotonic clock, which a time namespace may offset from ours.
func (p *Process) Monotonic() time.Duration {
	// A kernel without these files has no time namespaces.
	theirs, _ := readAt(p.dir, "timens_offsets", make([]byte, 256))
	ours, _ := os.ReadFile("/proc/self/timens_offsets")
	return Monotonic() - monotonicOffset(ours) + monotonicOffset(theirs)
}

// monotonicOffset parses the first line of a timens_offsets file. It returns zero for an empty one.
func monotonicOffset(file []byte) time.Duration {
	var seconds, nanoseconds int64
	_, _ = fmt.Sscanf(string(file), "monotonic %d %d", &seconds, &nanoseconds)
	return time.Duration(seconds)*time.Second + time.Duration(nanoseconds)
}
