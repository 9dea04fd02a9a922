//go:build linux

package proc

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"path"
	"strconv"
	"strings"
	"sync"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// Blockers names what blocked threads wait on. It reads the kernel's tables of
// locks and mounts at most once each, and only if needed, so make a
// new one for each look at a process. It is safe for concurrent use.
type Blockers struct {
	process *Process
	locks   func() []fileLock
	mounts  func() []*procfs.MountInfo

	mu         sync.Mutex
	locksByPID map[int][]fileLock
}

// Blockers returns a Blockers for p as it is now.
func (p *Process) Blockers() *Blockers {
	return &Blockers{
		process:    p,
		locks:      sync.OnceValue(readLocks),
		mounts:     sync.OnceValue(p.mounts),
		locksByPID: map[int][]fileLock{},
	}
}

// Syscall describes the system call that t is blocked in, such as
// "openat /run/config.fifo". It returns "" if the call is unknown.
func (b *Blockers) Syscall(t Thread) string {
	info := lookupSyscall(t.Syscall)
	if what := b.subject(info.subject, t.Args); what != "" {
		return info.name + " " + what
	}
	return info.name
}

func (b *Blockers) subject(kind subject, args [6]uint64) string {
	first := int(int32(args[0]))
	switch kind {
	case onFile:
		return b.file(first)
	case onTwoFiles:
		return b.file(first) + " and " + b.file(int(int32(args[1])))
	case onSplice:
		return b.file(first) + " and " + b.file(int(int32(args[2])))
	case onPath:
		return b.path(unix.AT_FDCWD, args[0])
	case onPathAt:
		return b.path(first, args[1])
	case onPoll:
		return b.polled(args[0], args[1])
	case onChild:
		return b.child(first)
	case onChildID:
		return b.childByID(first, int(int32(args[1])))
	case onFlock:
		return b.file(first) + b.holder(first, lockRequest{flock: true, end: endOfFile})
	case onFcntl:
		if args[1] == unix.F_SETLKW || args[1] == unix.F_OFD_SETLKW {
			return b.file(first) + b.holder(first, b.fcntlRequest(args[2]))
		}
		return b.file(first)
	default:
		return ""
	}
}

// file names the file, pipe or socket behind a descriptor.
func (b *Blockers) file(fd int) string {
	name := b.process.FileName(fd)
	inode, isSocket := socketInode(name)
	if !isSocket {
		return name
	}
	socket, ok := b.process.recentSocket(inode)
	switch {
	case !ok:
		return name
	case socket.Local == "" && socket.Remote == "":
		return socket.Protocol + " " + name
	default:
		return socket.String()
	}
}

// path reads the path at addr, and resolves it from directory dir.
func (b *Blockers) path(dir int, addr uint64) string {
	var buf [unix.PathMax]byte
	n, _ := b.process.ReadAt(buf[:], int64(addr)) // A short read is fine: the path may end before an unmapped page.
	text, _, _ := bytes.Cut(buf[:n], []byte{0})
	name := string(text)
	if path.IsAbs(name) {
		return name
	}
	if dir != unix.AT_FDCWD {
		return path.Join(b.file(dir), name)
	}
	cwd, _ := readlinkAt(b.process.dir, "cwd")
	return path.Join(cwd, name)
}

// polled names the first few descriptors in an array of struct pollfd.
func (b *Blockers) polled(addr, count uint64) string {
	const shown = 3
	fds := make([]unix.PollFd, min(count, shown))
	if binary.Read(b.process.from(addr), binary.NativeEndian, fds) != nil {
		return ""
	}
	var names []string
	for _, fd := range fds {
		names = append(names, b.file(int(fd.Fd)))
	}
	if count > shown {
		names = append(names, fmt.Sprintf("%d more", count-shown))
	}
	return strings.Join(names, ", ")
}

func (b *Blockers) childByID(kind, id int) string {
	switch kind {
	case unix.P_PID:
		return b.child(id)
	case unix.P_PIDFD:
		info, _ := readAt(b.process.dir, "fdinfo/"+strconv.Itoa(id), make([]byte, 1024))
		_, rest, _ := strings.Cut(string(info), "\nPid:")
		var pid int
		if _, err := fmt.Sscan(rest, &pid); err == nil && pid > 0 {
			return "child " + processName(pid)
		}
		return b.file(id)
	default:
		return "any child"
	}
}

// child names the child that the process knows as pid.
func (b *Blockers) child(pid int) string {
	if pid <= 0 {
		return "any child"
	}
	if ours := b.process.Translate(pid); ours != 0 {
		return "child " + processName(ours)
	}
	return fmt.Sprintf("child %d of its pid namespace", pid)
}

// processName returns a pid with its command: "4251 (sleep)".
func processName(pid int) string {
	var name string
	proc, err := procfs.NewProc(pid)
	if err == nil {
		name, err = proc.Comm()
	}
	if err != nil && !IsGone(err) {
		return strconv.Itoa(pid)
	}
	return fmt.Sprintf("%d (%s)", pid, cmp.Or(name, "exited"))
}
