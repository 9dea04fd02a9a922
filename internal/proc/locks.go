//go:build linux

package proc

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/vtdiag/vtdiag/internal/watch/pace"
)

const (
	endOfFile = math.MaxInt64
	// lockSearchTime bounds a search of descriptors for the holder of a lock.
	lockSearchTime = time.Second
)

// A lockRequest is a range of a file, in one of the two families of locks,
// which do not see each other.
type lockRequest struct {
	flock      bool // and not fcntl
	start, end int64
}

// A fileLock is a lock that is held.
type fileLock struct {
	lockRequest
	// onDescription says that it belongs to an open file description, and not to a process.
	onDescription bool
	pid           int    // of the process that took it, if positive
	file          string // "MAJOR:MINOR:INODE"
}

func readLocks() []fileLock {
	text, _ := os.ReadFile("/proc/locks")
	return parseLocks(string(text))
}

// parseLocks parses lines such as "1: POSIX ADVISORY WRITE 359 08:01:7865 0 EOF".
// It leaves out the waiters, which have an arrow after the number.
func parseLocks(text string) []fileLock {
	var locks []fileLock
	for line := range strings.Lines(text) {
		f := strings.Fields(line)
		if len(f) != 8 || (f[1] != "FLOCK" && f[1] != "POSIX" && f[1] != "OFDLCK") {
			continue
		}
		lock := fileLock{flock: f[1] == "FLOCK", end: endOfFile, file: f[5]}
		lock.onDescription = f[1] != "POSIX"
		lock.pid, _ = strconv.Atoi(f[4])
		lock.start, _ = strconv.ParseInt(f[6], 10, 64)
		if end, err := strconv.ParseInt(f[7], 10, 64); err == nil {
			lock.end = end
		}
		locks = append(locks, lock)
	}
	return locks
}

// fcntlRequest reads the struct flock at addr. A range that is not counted from
// the start of the file is taken for the whole file.
func (b *Blockers) fcntlRequest(addr uint64) lockRequest {
	request := lockRequest{end: endOfFile}
	var lock unix.Flock_t
	err := binary.Read(b.process.from(addr), binary.NativeEndian, &lock)
	if err != nil || lock.Whence != io.SeekStart || lock.Len < 0 {
		return request
	}
	request.start = lock.Start
	if lock.Len > 0 {
		request.end = lock.Start + lock.Len - 1
	}
	return request
}

// holder returns ", held by" and a process whose lock on descriptor fd's file
// is in the way of request, or "".
//
// A lock of flock, and one of fcntl's F_OFD_SETLK, belongs to an open file description. /proc/locks
// gives at best the process that took it, which may have passed the description on and exited, as
// flock(1) does. The holder is whoever has the lock in the fdinfo of a descriptor.
func (b *Blockers) holder(fd int, request lockRequest) string {
	file := b.lockedFile(fd)
	if file == "" {
		return ""
	}
	blocks := func(lock fileLock) bool {
		return lock.file == file && lock.flock == request.flock && lock.end >= request.start && lock.start <= request.end
	}
	holds := func(pid int) bool { return slices.ContainsFunc(b.descriptionLocks(pid), blocks) }
	isOther := func(pid int) bool { return pid > 0 && pid != b.process.PID }

	// In a pid namespace, /proc/locks leaves out a flock whose taker has exited.
	mayBeOnDescription, held := request.flock, ""
	for _, lock := range b.locks() {
		switch {
		case !blocks(lock):
		case isOther(lock.pid) && (!lock.onDescription || holds(lock.pid)):
			return ", held by " + processName(lock.pid)
		case lock.onDescription: // A process's own POSIX locks never block it.
			mayBeOnDescription, held = true, ", held by a process that vtdiag cannot see"
		}
	}
	if !mayBeOnDescription {
		return ""
	}
	if holds(b.process.PID) {
		return ", held by this same process"
	}
	for _, pid := range b.process.lockers.list() {
		if holds(pid) {
			return ", held by " + processName(pid)
		}
	}
	return held
}

// descriptionLocks is [readDescriptionLocks], at most once for each process.
func (b *Blockers) descriptionLocks(pid int) []fileLock {
	b.mu.Lock()
	defer b.mu.Unlock()
	locks, ok := b.locksByPID[pid]
	if !ok {
		locks = readDescriptionLocks(pid, time.Now().Add(lockSearchTime))
		b.locksByPID[pid] = locks
	}
	return locks
}

// readDescriptionLocks returns the locks on the open file descriptions of process pid,
// as far as they can be read by the deadline.
func readDescriptionLocks(pid int, deadline time.Time) (locks []fileLock) {
	dir, err := os.Open("/proc/" + strconv.Itoa(pid) + "/fdinfo")
	if err != nil {
		return nil
	}
	defer dir.Close()
	fds, _ := dir.Readdirnames(-1)
	buf := make([]byte, 4096)
	for i := 0; i < len(fds) && time.Now().Before(deadline); i++ {
		info, _ := readAt(dir, fds[i], buf)
		locks = append(locks, parseLocks(strings.ReplaceAll(string(info), "lock:\t", ""))...)
	}
	return slices.DeleteFunc(locks, func(lock fileLock) bool { return !lock.onDescription })
}

// lockers caches which processes have locks on open file descriptions.
type lockers struct {
	mu       sync.Mutex
	searches pace.Budget
	pids     []int
}

// list returns their pids in order, which mostly puts a shell before the children that have inherited
// its lock. It takes a pass over every descriptor of the machine, as often as a budget allows.
func (l *lockers) list() []int {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.searches.Share = 0.01
	l.searches.Run(func() {
		deadline := time.Now().Add(lockSearchTime)
		pids, _ := List() // Only the holder's name is lost.
		l.pids = slices.DeleteFunc(pids, func(pid int) bool {
			return time.Now().After(deadline) || len(readDescriptionLocks(pid, deadline)) == 0
		})
	})
	return l.pids
}

// lockedFile names a descriptor's file as /proc/locks does. It avoids stat,
// which would hang on the file system that the target hangs on.
func (b *Blockers) lockedFile(fd int) string {
	info, err := b.process.proc.FDInfo(strconv.Itoa(fd))
	if err != nil {
		return ""
	}
	for _, mount := range b.mounts() {
		if strconv.Itoa(mount.MountID) != info.MntID {
			continue
		}
		var major, minor int
		if _, err := fmt.Sscanf(mount.MajorMinorVer, "%d:%d", &major, &minor); err == nil {
			return fmt.Sprintf("%02x:%02x:%s", major, minor, info.Ino)
		}
	}
	return ""
}

func (p *Process) mounts() []*procfs.MountInfo {
	mounts, _ := p.proc.MountInfo()
	return mounts
}
