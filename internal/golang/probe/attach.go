//go:build linux && (amd64 || arm64)

package probe

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"time"
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"github.com/vtdiag/vtdiag/internal/proc"
)

// attachIterator attaches an iterator over the threads of one process, which
// link.AttachIter cannot ask for.
func attachIterator(program *ebpf.Program, pid int) (*link.Iter, error) {
	// These are union bpf_iter_link_info, and the link_create part of union bpf_attr.
	type scope struct{ _, pid, _, _ uint32 }
	attr := struct {
		program, _, attachType, _ uint32
		scope                     *scope
		scopeSize, _              uint32
	}{
		program: uint32(program.FD()), attachType: unix.BPF_TRACE_ITER,
		scope: &scope{pid: uint32(pid)}, scopeSize: uint32(unsafe.Sizeof(scope{})),
	}
	var pinner runtime.Pinner
	defer pinner.Unpin()
	pinner.Pin(attr.scope)
	fd, _, errno := unix.Syscall(unix.SYS_BPF, unix.BPF_LINK_CREATE,
		uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr))
	if errno != 0 {
		return nil, fmt.Errorf("attaching the iterator: %w", errno)
	}
	attached, err := link.NewFromFD(int(fd))
	if err != nil {
		return nil, err
	}
	return attached.(*link.Iter), nil
}

// attachTimers runs program on each busy CPU once in each period. A timer on
// each thread would be armed anew at every context switch.
func attachTimers(program *ebpf.Program, period time.Duration) (timers []io.Closer, err error) {
	cpus, err := ebpf.PossibleCPU()
	if err != nil {
		return nil, err
	}
	attr := unix.PerfEventAttr{Config: unix.PERF_COUNT_SW_CPU_CLOCK, Bits: unix.PerfBitExcludeIdle}
	for cpu := range cpus {
		fd, err := proc.OpenPerfClock(attr, period, -1, cpu)
		if errors.Is(err, unix.ENODEV) {
			continue // This CPU is offline.
		}
		if err != nil {
			return timers, err
		}
		timers = append(timers, os.NewFile(uintptr(fd), "timer"))
		if err := unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_SET_BPF, program.FD()); err != nil {
			return timers, fmt.Errorf("attaching to a timer: %w", err)
		}
	}
	return timers, nil
}
