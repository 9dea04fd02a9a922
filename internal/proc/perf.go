//go:build linux

package proc

import (
	"errors"
	"fmt"
	"io/fs"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// ErrPerfDenied means that the kernel does not let this process sample others.
var ErrPerfDenied = errors.New("perf_event_open is denied")

// OpenPerfClock returns a descriptor of a clock that takes a sample once in each
// period, as attr says: of thread tid on any CPU, or of any thread on a CPU. The
// other of the two is -1.
func OpenPerfClock(attr unix.PerfEventAttr, period time.Duration, tid, cpu int) (fd int, err error) {
	attr.Type, attr.Size, attr.Sample = unix.PERF_TYPE_SOFTWARE, uint32(unsafe.Sizeof(attr)), uint64(period)
	fd, err = unix.PerfEventOpen(&attr, tid, cpu, -1, unix.PERF_FLAG_FD_CLOEXEC)
	if errors.Is(err, fs.ErrPermission) {
		paranoidLevel, _ := readNumber("/proc/sys/kernel/perf_event_paranoid")
		return fd, fmt.Errorf("%w; %s", ErrPerfDenied, perfRemedy(paranoidLevel))
	}
	if err != nil {
		return fd, fmt.Errorf("perf_event_open: %w", err)
	}
	return fd, nil
}

// perfRemedy goes by kernel.perf_event_paranoid. The levels above 2 are a patch of
// Debian's and Ubuntu's, which does not heed CAP_PERFMON.
func perfRemedy(paranoidLevel int) string {
	if paranoidLevel > 2 {
		return fmt.Sprintf("use sudo or CAP_SYS_ADMIN, or lower kernel.perf_event_paranoid from %d to 2", paranoidLevel)
	}
	return "use sudo or CAP_PERFMON, and seccomp must allow it"
}
