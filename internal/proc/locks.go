//go:build linux

package proc

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"os"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

const endOfFile = math.MaxInt64

// A lockRequest is a range of a file, in one of the two families of locks,
// which do not see each other.
type lockRequest struct {
	flock      bool // and not fcntl
	start, end int64
}

// A fileLock is a lock that is held.
type fileLock struct {
	lockRequest
	pid  int    // -1 for a lock that belongs to an open file description
	file string // "MAJOR:MINOR:INODE"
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
		lock := fileLock{lockRequest: lockRequest{flock: f[1] == "FLOCK", end: endOfFile}, file: f[5]}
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
func (b *Blockers) holder(fd int, request lockRequest) string {
	file := b.lockedFile(fd)
	held := ""
	for _, lock := range b.locks() {
		if lock.file != file || lock.flock != request.flock || lock.end < request.start || lock.start > request.end {
			continue
		}
		switch {
		case lock.pid <= 0:
			held = ", held through an open file description, whose process the kernel does not name"
		case lock.pid != b.process.PID:
			return ", held by " + processName(lock.pid)
		case lock.flock: // A process's own fcntl locks never block it.
			held = ", held by this same process"
		}
	}
	return held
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
