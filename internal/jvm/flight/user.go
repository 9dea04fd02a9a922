//go:build linux

package flight

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"runtime"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/vtdiag/vtdiag/internal/proc"
)

// A user is who a JVM runs as.
type user struct {
	uid, gid int // the effective ones
	groups   []int
	// pid is the JVM's in its own namespace.
	pid int
}

func userOf(k *proc.Process) (user, error) {
	process, err := procfs.NewProc(k.PID)
	if err != nil {
		return user{}, cmp.Or(k.Check(), err)
	}
	status, err := process.NewStatus()
	u := user{uid: int(status.UIDs[1]), gid: int(status.GIDs[1]), pid: k.PID}
	if n := len(status.NSpids); n > 0 {
		u.pid = int(status.NSpids[n-1])
	}
	for field := range strings.FieldsSeq(valueAfter(readProcFile(k, "status"), "Groups:")) {
		if group, err := strconv.Atoi(field); err == nil {
			u.groups = append(u.groups, group)
		}
	}
	return u, cmp.Or(k.Check(), err)
}

// do calls f as u. The JVM answers only its own user, and whatever it has
// planted among its files then leads nowhere that it could not go itself.
func (u user) do(f func() error) error {
	if u.uid == os.Geteuid() && u.gid == os.Getegid() {
		return f()
	}
	result := make(chan error)
	go func() {
		// Credentials belong to a thread. This one stays locked, so it ends with the goroutine.
		runtime.LockOSThread()
		if unix.Gettid() == os.Getpid() {
			// Go never ends the first thread. While it is held here, the work gets another.
			defer runtime.UnlockOSThread()
			result <- u.do(f)
			return
		}
		if err := u.become(); err != nil {
			result <- fmt.Errorf("the JVM answers only its own user, %d; be that user, use sudo, "+
				"or give vtdiag CAP_SETUID, CAP_SETGID and CAP_KILL", u.uid)
			return
		}
		result <- f()
	}()
	return <-result
}

// become changes the user of the calling thread alone, and drops its capabilities.
// The functions unix.Setresuid and unix.Setresgid would change every thread.
func (u user) become() error {
	const unchanged = ^uintptr(0)
	if err := unix.Setgroups(u.groups); err != nil {
		return err
	}
	if _, _, errno := unix.RawSyscall(unix.SYS_SETRESGID, unchanged, uintptr(u.gid), unchanged); errno != 0 {
		return errno
	}
	if _, _, errno := unix.RawSyscall(unix.SYS_SETRESUID, unchanged, uintptr(u.uid), unchanged); errno != 0 {
		return errno
	}
	var none [2]unix.CapUserData
	return unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0])
}

// readProcFile returns a file of /proc/PID, or "" if it cannot be read.
func readProcFile(k *proc.Process, name string) string {
	file, err := k.OpenFile(name)
	if err != nil {
		return ""
	}
	defer file.Close()
	text, _ := io.ReadAll(file)
	return string(text)
}

// valueAfter returns the rest of the first line of text that begins with label, or "".
func valueAfter(text, label string) string {
	for line := range strings.Lines(text) {
		if value, ok := strings.CutPrefix(line, label); ok {
			return strings.TrimSpace(value)
		}
	}
	return ""
}
