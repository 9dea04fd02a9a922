//go:build linux

// Package proc gives Linux's view of a process: its memory, what its threads
// are blocked on, and its limits. It only ever reads. It uses no ptrace and
// sends no signal, so nothing is left to undo if vtdiag is killed.
package proc

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// Bits of the flags in /proc/PID/stat.
const (
	flagExiting      = 0x4
	flagForkedNoExec = 0x40
	flagSignaled     = 0x400
	flagKernelThread = 0x200000
)

// A Process is one program in one process. It never mistakes a later process
// with the same pid, or a later program after exec, for it.
type Process struct {
	PID int
	// Forked says that it had not called exec when it was opened. It is then a
	// copy of its parent, with its memory but none of its threads.
	Forked bool

	proc procfs.Proc
	// Files opened through dir and tasks belong to this process, or fail.
	dir, tasks *os.File
	// mem stays bound to the address space that it was opened on. It is nil
	// for the own process, which may be denied it.
	mem *os.File

	// namespace is the process's pid namespace, or nil if that is ours.
	namespace *os.File
	mu        sync.Mutex
	tids      map[int]int // from that namespace to ours, where the kernel cannot say

	lastFailure atomic.Pointer[failure]

	// isRemote says that the program, or a library whose memory is read, is on a file system that can hang.
	isRemote               atomic.Bool
	fileReads, memoryReads hangGuard

	symbols        symbolCache
	sockets        socketCache
	settledSockets atomic.Pointer[settledSockets]
	lockers        lockers
	otherThreads   otherThreads
}

// Open opens process pid. The error names the remedy, and matches
// [fs.ErrPermission] or [ErrExited] where those are the cause.
func Open(pid int) (*Process, error) {
	// A process that seems to have exited may be in the middle of exec.
	const attempts = 3
	for attempt := 1; ; attempt++ {
		p := &Process{PID: pid}
		err := p.open()
		if err == nil {
			return p, nil
		}
		err = p.explain(err)
		fate := ErrExited
		if errors.Is(err, ErrExited) && p.tasks != nil {
			fate = p.awaitFate()
		}
		p.Close()
		switch {
		case errors.Is(fate, ErrExited):
			return nil, err
		case !errors.Is(fate, ErrReplaced) || attempt == attempts:
			return nil, fate
		}
	}
}

func (p *Process) open() (err error) {
	p.dir, err = os.Open(p.path(""))
	if err != nil {
		return err
	}
	p.tasks, err = p.OpenFile("task")
	if err != nil {
		return err
	}
	p.proc, err = procfs.NewProc(p.PID)
	if err != nil {
		return err
	}
	stat, err := p.proc.Stat()
	switch {
	case err != nil:
		return err
	case stat.State == "Z":
		message := fmt.Sprintf("it is a zombie, which has exited; its parent %d should wait for it", stat.PPID)
		return &causeError{ErrExited, message}
	case stat.Flags&flagKernelThread != 0:
		return ErrKernelThread
	}
	p.Forked = stat.Flags&flagForkedNoExec != 0
	status, err := p.proc.NewStatus()
	if err != nil {
		return err
	}
	if status.TGID != p.PID {
		return fmt.Errorf("it is a thread; give the pid of its process, %d", status.TGID)
	}
	if p.IsSelf() {
		return nil
	}
	p.mem, err = p.OpenFile("mem")
	if err != nil {
		return err
	}
	remote, err := p.isExecutableRemote()
	if isShortage(err) {
		return err
	}
	p.isRemote.Store(remote)
	if len(status.NSpids) > 1 {
		p.namespace, err = p.OpenFile("ns/pid")
		return err
	}
	return nil
}

// Reopen opens the program that the same process runs now.
func (p *Process) Reopen() (*Process, error) {
	next, err := Open(p.PID)
	if unix.Faccessat(int(p.dir.Fd()), "stat", unix.F_OK, 0) != nil {
		if err == nil {
			next.Close() // It is another process with the same pid.
		}
		return nil, ErrExited
	}
	return next, err
}

// StillForked reports whether the process lives, and has not called exec yet.
func (p *Process) StillForked() bool {
	stat, err := p.proc.Stat()
	return err == nil && stat.State != "Z" && stat.Flags&flagForkedNoExec != 0
}

// Age returns how long ago the process started, to within a second.
func (p *Process) Age() time.Duration {
	stat, err := p.proc.Stat()
	if err != nil {
		return 0
	}
	start, _ := stat.StartTime()
	return time.Since(time.Unix(int64(start), 0))
}

// Command returns the process's arguments, the program's name first.
func (p *Process) Command() []string {
	args, _ := p.proc.CmdLine()
	return args
}

// Close releases p's descriptors.
func (p *Process) Close() {
	for _, f := range []*os.File{p.dir, p.tasks, p.mem, p.namespace} {
		_ = f.Close() // It is read-only, or nil.
	}
}

// IsSelf reports whether p is the calling process.
func (p *Process) IsSelf() bool { return p.PID == os.Getpid() }

// Alive reports whether the program's address space still exists. If it does,
// all that was read before came from the program that was opened.
func (p *Process) Alive() bool {
	if p.mem == nil {
		return true
	}
	// Address zero is unmapped, so the read fails while the address space
	// lives. Once it is gone, the kernel reports the end of the file.
	var b [1]byte
	n, err := unix.Pread(int(p.mem.Fd()), b[:], 0)
	return n != 0 || err != nil
}

// Threads returns the number of threads.
func (p *Process) Threads() (int, error) {
	var stat unix.Stat_t
	err := unix.Fstat(int(p.tasks.Fd()), &stat)
	return threadsIn(&stat), err
}

// threadsIn counts by the task directory, which has a link for each thread, besides
// "." and "..". Unlike the count in /proc/PID/stat, this takes no pass over the threads.
func threadsIn(tasks *unix.Stat_t) int { return max(int(tasks.Nlink)-2, 0) }

// Executable returns the program's path as the process sees it, or "".
func (p *Process) Executable() string {
	path, _ := readlinkAt(p.dir, "exe")
	return path
}

func (p *Process) path(name string) string { return "/proc/" + strconv.Itoa(p.PID) + "/" + name }

// OpenFile opens a file of /proc/PID. It is this process's, or there is an error.
func (p *Process) OpenFile(name string) (*os.File, error) {
	fd, err := unix.Openat(int(p.dir.Fd()), name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: p.path(name), Err: err}
	}
	return os.NewFile(uintptr(fd), p.path(name)), nil
}

// readAt reads a small file in three system calls, since this is done for each
// of thousands of threads.
func readAt(dir *os.File, name string, buf []byte) ([]byte, error) {
	fd, err := unix.Openat(int(dir.Fd()), name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	n, err := unix.Read(fd, buf)
	return buf[:max(n, 0)], err
}

func readlinkAt(dir *os.File, name string) (string, error) {
	var buf [unix.PathMax]byte
	n, err := unix.Readlinkat(int(dir.Fd()), name, buf[:])
	return string(buf[:max(n, 0)]), err
}
