//go:build linux

package proc

// Reading a program whose files may be on a file system that hangs.
//
// A request that a FUSE server has taken but not answered cannot be interrupted, even by SIGKILL, and
// would keep vtdiag from exiting. So no file on FUSE is ever opened. Waits for a network file system,
// and for a page of mapped memory, do end with the process. Those are left to a goroutine of their
// own, and given up after a time.

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// hangTime is how long a read may take before its file system is taken to hang.
const hangTime = 3 * time.Second

var (
	errHung = fmt.Errorf("the file system that its program is on has not answered for %v; "+
		"repair that mount, on which the process may hang too", hangTime)
	errRemote = errors.New("its program is on FUSE or on a network file system, where a read may hang")
)

var networkTypes = []string{"9p", "afs", "ceph", "cifs", "lustre", "nfs", "nfs4", "smb3"}

func isFUSE(fsType string) bool { return strings.HasPrefix(fsType, "fuse") || fsType == "virtiofs" }

// isRemote reports whether a type of file system waits for a server.
func isRemote(fsType string) bool { return isFUSE(fsType) || slices.Contains(networkTypes, fsType) }

// mountType returns the type of the process's first mount that matches, or "".
func (p *Process) mountType(matches func(*procfs.MountInfo) bool) (string, error) {
	mounts, err := p.proc.MountInfo()
	if isShortage(err) {
		return "", err
	}
	if i := slices.IndexFunc(mounts, matches); i >= 0 {
		return mounts[i].FSType, nil
	}
	return "", nil
}

// deviceType returns the type of the file system with this device number, without asking that.
func (p *Process) deviceType(device uint64) (string, error) {
	numbers := fmt.Sprintf("%d:%d", unix.Major(device), unix.Minor(device))
	return p.mountType(func(m *procfs.MountInfo) bool { return m.MajorMinorVer == numbers })
}

// isExecutableRemote reports whether the program's file is on a remote file system, without asking that.
func (p *Process) isExecutableRemote() (bool, error) {
	handle, err := unix.Openat(int(p.dir.Fd()), "exe", unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return false, err
	}
	info, err := os.ReadFile("/proc/self/fdinfo/" + strconv.Itoa(handle))
	_ = unix.Close(handle)
	if err != nil {
		return false, err
	}
	fsType, err := p.mountType(func(m *procfs.MountInfo) bool {
		return strings.Contains(string(info), "\nmnt_id:\t"+strconv.Itoa(m.MountID)+"\n")
	})
	return isRemote(fsType), err
}

// OpenExecutable opens the program's file, even if it is deleted or in another
// mount namespace. It refuses a file whose reads could hang.
func (p *Process) OpenExecutable() (*os.File, error) {
	if p.isRemote.Load() {
		return nil, errRemote
	}
	return p.OpenFile("exe")
}

// A mappedFile identifies a file that the process has mapped.
type mappedFile struct {
	path          string
	device, inode uint64
}

// readMapped calls read with a mapped file, unless that is gone, forbidden or on FUSE. After an
// error, read may still be running, and its results must not be touched.
func (p *Process) readMapped(f mappedFile, read func(*os.File)) error {
	fsType, err := p.deviceType(f.device)
	if err != nil || isFUSE(fsType) {
		return err
	}
	return p.fileReads.run(func() error {
		file, err := p.openMapped(f)
		if file != nil {
			defer file.Close()
			read(file)
		}
		if isShortage(err) {
			return err
		}
		return nil
	})
}

func (p *Process) openMapped(f mappedFile) (*os.File, error) {
	name := "root" + f.path
	if f.path == p.Executable() {
		name = "exe"
	}
	// The target controls that path. Opening a device or a FIFO could hang or
	// do harm, so first take a handle that opens nothing, and check it.
	handle, err := unix.Openat(int(p.dir.Fd()), name, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(handle)
	var stat unix.Stat_t
	if unix.Fstat(handle, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG || stat.Ino != f.inode {
		return nil, os.ErrNotExist
	}
	return os.Open("/proc/self/fd/" + strconv.Itoa(handle))
}

// A hangGuard runs reads that may hang. While one does, it refuses others, so that each does not cost a thread.
type hangGuard struct{ hung atomic.Int32 }

// run returns the result of read, or errHung. In that case read goes on in the background.
func (g *hangGuard) run(read func() error) error {
	if g.hung.Load() > 0 {
		return errHung
	}
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		err = read()
	}()
	select {
	case <-done:
		return err
	case <-time.After(hangTime):
		g.hung.Add(1)
		go func() {
			<-done
			g.hung.Add(-1)
		}()
		return errHung
	}
}
