//go:build linux

package proc

import (
	"bytes"
	"strconv"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A Clock is the scheduler's account of a thread. It changes whenever the thread gets a CPU.
type Clock struct {
	// Ran is the time on a CPU, and Waited the time spent waiting for one.
	Ran, Waited time.Duration
	// Turns counts how often the thread was given a CPU.
	Turns int64
}

// Busy returns how long the thread has run or waited for a CPU. Without the wait,
// a thread would look blocked on a loaded machine.
func (c Clock) Busy() time.Duration { return c.Ran + c.Waited }

// Clock returns the clock of thread tid. That is zero if the thread has ended, if the kernel
// keeps no clocks, or after a failure (see [Failures]).
func (p *Process) Clock(tid int) Clock {
	file, ok := p.openClock(tid)
	if !ok {
		return Clock{}
	}
	defer file.close()
	return p.readClock(file)
}

// A clockFile is a descriptor. The kernel takes no lock for this file, so it cannot hang.
// Its system calls therefore do not tell Go's scheduler, which is cheaper (see [Timer]).
type clockFile uintptr

func (p *Process) openClock(tid int) (clockFile, bool) {
	name := append(strconv.AppendInt(make([]byte, 0, 32), int64(tid), 10), "/schedstat\x00"...)
	fd, _, errno := unix.RawSyscall(unix.SYS_OPENAT, p.tasks.Fd(),
		uintptr(unsafe.Pointer(&name[0])), unix.O_RDONLY|unix.O_CLOEXEC)
	if errno != 0 {
		p.record("a thread's clock", errno)
	}
	return clockFile(fd), errno == 0
}

func (f clockFile) close() { _, _, _ = unix.RawSyscall(unix.SYS_CLOSE, uintptr(f), 0, 0) }

func (p *Process) readClock(f clockFile) Clock {
	var buf [64]byte
	n, _, errno := unix.RawSyscall6(unix.SYS_PREAD64, uintptr(f),
		uintptr(unsafe.Pointer(&buf[0])), uintptr(len(buf)), 0, 0, 0)
	if errno != 0 {
		p.record("a thread's clock", errno)
		return Clock{}
	}
	line := bytes.TrimSpace(buf[:n])
	var numbers [3]int64
	for i := range numbers {
		var field []byte
		field, line, _ = bytes.Cut(line, []byte(" "))
		numbers[i], _ = strconv.ParseInt(string(field), 10, 64)
	}
	return Clock{Ran: time.Duration(numbers[0]), Waited: time.Duration(numbers[1]), Turns: numbers[2]}
}

// Clocks reads the clocks of the same few threads again and again, on one goroutine. It keeps
// some of their files open, since to open one costs four times as much as to read it.
type Clocks struct {
	process *Process
	open    map[int]clockFile
}

const maxOpenClocks = 16

// NewClocks returns a reader of the clocks of p's threads, which must be closed.
func (p *Process) NewClocks() *Clocks { return &Clocks{process: p, open: map[int]clockFile{}} }

// Read is like [Process.Clock].
func (c *Clocks) Read(tid int) Clock {
	file, isOpen := c.open[tid]
	if !isOpen {
		var ok bool
		if file, ok = c.process.openClock(tid); !ok {
			return Clock{}
		}
	}
	clock := c.process.readClock(file)
	if clock == (Clock{}) || (!isOpen && len(c.open) == maxOpenClocks) {
		file.close()
		delete(c.open, tid)
	} else if !isOpen {
		c.open[tid] = file
	}
	return clock
}

// Close closes the files. c can be used again, and then opens those that it needs.
func (c *Clocks) Close() {
	for _, file := range c.open {
		file.close()
	}
	clear(c.open)
}
