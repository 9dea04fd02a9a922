//go:build linux

package hotspot

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/vtdiag/vtdiag/internal/kernel"
)

// A user is who a JVM runs as.
type user struct {
	uid, gid int
	// pid is the JVM's in its own namespace.
	pid int
}

func userOf(k *kernel.Process) (user, error) {
	proc, err := procfs.NewProc(k.PID)
	if err != nil {
		return user{}, kernel.ErrExited
	}
	status, err := proc.NewStatus()
	u := user{uid: int(status.UIDs[1]), gid: int(status.GIDs[1]), pid: k.PID}
	if n := len(status.NSpids); n > 0 {
		u.pid = int(status.NSpids[n-1])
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
		// Credentials belong to a thread. This one stays locked, and so ends with
		// the goroutine; but Go would keep the first thread, so that takes another.
		runtime.LockOSThread()
		if unix.Gettid() == os.Getpid() {
			defer runtime.UnlockOSThread()
			result <- u.do(f)
		} else if err := u.become(); err != nil {
			result <- fmt.Errorf("the JVM answers only its own user, %d; be that user, use sudo, or give vtdiag CAP_SETUID, CAP_SETGID and CAP_KILL", u.uid)
		} else {
			result <- f()
		}
	}()
	return <-result
}

// become changes the calling thread alone, which the usual functions do not.
func (u user) become() error {
	const same = ^uintptr(0)
	for _, call := range [][4]uintptr{
		{unix.SYS_SETGROUPS}, {unix.SYS_SETRESGID, same, uintptr(u.gid), same}, {unix.SYS_SETRESUID, same, uintptr(u.uid), same},
	} {
		if _, _, errno := unix.RawSyscall(call[0], call[1], call[2], call[3]); errno != 0 {
			return errno
		}
	}
	var none [2]unix.CapUserData
	return unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0])
}

// A folder is an open directory of the JVM's. Its methods act as the JVM's user.
type folder struct {
	*os.File
	user user
}

// folder opens a directory as the JVM sees it. No link leads out of its root.
func (p *Process) folder(path string) (dir folder, err error) {
	root, err := p.kernel.OpenFile("root")
	if err != nil {
		return folder{}, cmp.Or(p.kernel.Check(), err)
	}
	defer root.Close()
	dir.user = p.user
	err = p.user.do(func() error {
		fd, err := unix.Openat2(int(root.Fd()), path, &unix.OpenHow{
			Flags: unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_MAGICLINKS,
		})
		if err != nil {
			return fmt.Errorf("cannot open the JVM's %s: %w", path, err)
		}
		dir.File = os.NewFile(uintptr(fd), path)
		return nil
	})
	return dir, err
}

// open follows no link, and does not wait for the other end of a FIFO.
func (d folder) open(name string, flags int) (file *os.File, err error) {
	err = d.user.do(func() error {
		fd, err := unix.Openat(int(d.Fd()), name, flags|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0o600)
		if err != nil {
			return &fs.PathError{Op: "open", Path: d.Name() + "/" + name, Err: err}
		}
		file = os.NewFile(uintptr(fd), d.Name()+"/"+name)
		return nil
	})
	return file, err
}

func (d folder) remove(name string, flags int) {
	_ = d.user.do(func() error { return unix.Unlinkat(int(d.Fd()), name, flags) }) // it may be gone
}

// Open implements [fs.FS], for the folder itself and the regular files in it.
func (d folder) Open(name string) (fs.File, error) {
	file, err := d.open(name, unix.O_RDONLY)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); name != "." && (err != nil || !info.Mode().IsRegular()) {
		return nil, errors.Join(fs.ErrInvalid, file.Close())
	}
	return file, nil
}
