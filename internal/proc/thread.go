//go:build linux

package proc

import (
	"bytes"
	"errors"
	"io/fs"
	"strconv"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// A Thread is what the kernel knows of a thread at one instant.
type Thread struct {
	TID int
	// OffCPU says that the thread neither runs nor waits for a CPU.
	OffCPU bool
	// Blocked says that it is off the CPU in a system call, and not merely
	// stopped, or waiting for a page.
	Blocked bool
	// Syscall is the call's number, or -1 if there is none or it is unknown.
	Syscall int
	Args    [6]uint64
	// SP and PC are the thread's user registers if it is off the CPU, or zero.
	SP, PC uint64
}

// Thread returns the state of thread tid, without disturbing it.
func (p *Process) Thread(tid int) (Thread, error) {
	t, err := p.readThread(tid)
	if err != nil && !IsGone(err) {
		p.record("a thread's state", err)
		return t, readError("a thread's state", err)
	}
	return t, err
}

func (p *Process) readThread(tid int) (Thread, error) {
	t := Thread{TID: tid, Syscall: -1}
	var buf [256]byte
	line, err := readAt(p.tasks, strconv.Itoa(tid)+"/syscall", buf[:])
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) {
		// A process that is not dumpable is denied this file of its own threads, and gVisor
		// has none. If it is missing because the thread has ended, so is the next.
		stat, err := p.threadStat(tid)
		t.OffCPU = stat.State == "S" || stat.State == "D"
		t.Blocked = t.OffCPU
		return t, err
	}
	if err != nil {
		return t, err
	}

	// The line is "running", or "-1 SP PC", or the number, six arguments, SP and PC.
	var words [9]uint64
	n := 0
	for field := range bytes.FieldsSeq(line) {
		if n < len(words) {
			words[n], _ = strconv.ParseUint(string(field), 0, 64)
		}
		n++
	}
	switch n {
	case 3:
		t.OffCPU, t.SP, t.PC = true, words[1], words[2]
		t.Blocked = p.isStoppedInSyscall(t.PC)
	case len(words):
		t.OffCPU, t.SP, t.PC = true, words[7], words[8]
		t.Blocked, t.Syscall, t.Args = true, int(words[0]), [6]uint64(words[1:7])
	}
	return t, nil
}

// Sleeps returns how often thread tid has given up its CPU to wait, or zero if it has ended.
func (p *Process) Sleeps(tid int) uint64 {
	var buf [4096]byte
	status, err := readAt(p.tasks, strconv.Itoa(tid)+"/status", buf[:])
	p.record("a thread's status", err)
	_, rest, _ := bytes.Cut(status, []byte("\nvoluntary_ctxt_switches:\t"))
	number, _, _ := bytes.Cut(rest, []byte("\n"))
	sleeps, _ := strconv.ParseUint(string(number), 10, 64)
	return sleeps
}

// ThreadState returns the kernel's word for what thread tid does, such as "running" or "stopped".
func (p *Process) ThreadState(tid int) string {
	stat, err := p.threadStat(tid)
	p.record("a thread's state", err)
	switch stat.State {
	case "R":
		return "running"
	case "S":
		return "sleeping"
	case "D":
		return "waiting for a disk or a page"
	case "T", "t":
		return Stopped
	default:
		return "ending"
	}
}

// Stopped is the state of a thread that a signal or a debugger has stopped.
const Stopped = "stopped"

// TIDs lists the process's threads.
func (p *Process) TIDs() []int {
	dir, err := p.OpenFile("task")
	if err != nil {
		p.record("its list of threads", err)
		return nil
	}
	defer dir.Close()
	names, err := dir.Readdirnames(-1)
	p.record("its list of threads", err)
	tids := make([]int, len(names))
	for i, name := range names {
		tids[i], _ = strconv.Atoi(name)
	}
	return tids
}

// ThreadName returns the first 15 bytes of a thread's name.
func (p *Process) ThreadName(tid int) string {
	var buf [32]byte
	name, err := readAt(p.tasks, strconv.Itoa(tid)+"/comm", buf[:])
	p.record("a thread's name", err)
	return string(bytes.TrimSuffix(name, []byte("\n")))
}

func (p *Process) threadStat(tid int) (procfs.ProcStat, error) {
	thread, err := p.proc.Thread(tid)
	if err != nil {
		return procfs.ProcStat{}, err
	}
	return thread.Stat()
}

// Translate returns our number for a thread or process that the process knows
// as id, or zero if there is none.
func (p *Process) Translate(id int) int {
	if p.namespace == nil || id <= 0 {
		return max(id, 0)
	}
	ours, _, errno := unix.Syscall(unix.SYS_IOCTL, p.namespace.Fd(), unix.NS_GET_PID_FROM_PIDNS, uintptr(id))
	switch errno {
	case 0:
		return int(ours)
	case unix.ESRCH:
		return 0
	default: // Linux before 6.11 lacks the request.
		return p.searchThreads(id)
	}
}

// searchThreads translates the id of one of the process's own threads.
func (p *Process) searchThreads(id int) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	if tid, ok := p.tids[id]; ok && unix.Faccessat(int(p.tasks.Fd()), strconv.Itoa(tid), unix.F_OK, 0) == nil {
		return tid
	}
	known := make(map[int]int, len(p.tids))
	for inner, tid := range p.tids {
		known[tid] = inner
	}
	threads, err := procfs.AllThreads(p.PID)
	p.record("its list of threads", err)
	p.tids = make(map[int]int, len(threads))
	for _, thread := range threads {
		if inner, ok := known[thread.PID]; ok {
			p.tids[inner] = thread.PID
			continue
		}
		status, err := thread.NewStatus()
		p.record("a thread's status", err)
		if len(status.NSpids) > 0 {
			p.tids[int(status.NSpids[len(status.NSpids)-1])] = thread.PID
		}
	}
	return p.tids[id]
}
