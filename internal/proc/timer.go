//go:build linux

package proc

import (
	"context"
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/vtdiag/vtdiag/internal/watch/pace"
)

// A Timer sleeps at half the cost of [time.Sleep] in a process that is otherwise
// idle. A Go timer wakes the runtime's monitor and a second thread as well, and
// so does any system call that is not raw; a descriptor wakes only the poller.
//
// In a process whose processors are all busy it can be 10 ms late.
type Timer struct {
	ctx  context.Context
	conn syscall.RawConn // nil without a descriptor
}

// NewTimer returns a timer that lasts until ctx is done. If it can get no descriptor, it uses a Go timer.
func NewTimer(ctx context.Context) *Timer {
	t := &Timer{ctx: ctx}
	if fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC); err == nil {
		file := os.NewFile(uintptr(fd), "timer")
		t.conn, _ = file.SyscallConn() // It fails only for a nil file.
		context.AfterFunc(ctx, func() { _ = file.Close() })
	}
	return t
}

// Sleep returns after d, or when the timer's context is done.
func (t *Timer) Sleep(d time.Duration) {
	if t.conn == nil {
		pace.Sleep(t.ctx, d)
		return
	}
	spec := unix.ItimerSpec{Value: unix.NsecToTimespec(max(d.Nanoseconds(), 1))}
	armed := false
	// Read calls this, waits for the descriptor, and calls it again. Setting the
	// timer clears its last expiry, so there is nothing to read.
	_ = t.conn.Read(func(fd uintptr) bool {
		if armed {
			return true
		}
		_, _, errno := unix.RawSyscall6(unix.SYS_TIMERFD_SETTIME, fd, 0, uintptr(unsafe.Pointer(&spec)), 0, 0, 0)
		armed = true
		return errno != 0
	})
}

// Monotonic reads the clock that Go's timers run on.
func Monotonic() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // It fails only for an unknown clock.
	return time.Duration(now.Nano())
}
