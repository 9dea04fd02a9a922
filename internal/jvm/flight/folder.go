//go:build linux

package flight

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// A folder is an open directory of the JVM's. Its methods act as the JVM's user.
type folder struct {
	dir  *os.File
	user user
}

// openFolder opens a directory as the JVM sees it. A relative name starts at its working directory.
func (r *recorder) openFolder(name string) (folder, error) {
	if !path.IsAbs(name) {
		cwd, err := os.Readlink("/proc/" + strconv.Itoa(r.process.PID) + "/cwd")
		if err != nil {
			return folder{}, err
		}
		name = path.Join(cwd, name)
	}
	root, err := r.process.OpenFile("root")
	if err != nil {
		return folder{}, err
	}
	defer root.Close()
	opened := folder{user: r.user}
	err = r.user.do(func() error {
		fd, err := openInRoot(int(root.Fd()), name)
		if err != nil {
			return fmt.Errorf("cannot open the JVM's %s: %w", name, err)
		}
		opened.dir = os.NewFile(uintptr(fd), name)
		return nil
	})
	return opened, err
}

// openNearestFolder opens a directory that the JVM may have yet to make, or else the nearest above it.
func (r *recorder) openNearestFolder(name string) (folder, error) {
	opened, err := r.openFolder(name)
	if errors.Is(err, fs.ErrNotExist) && path.Dir(name) != name {
		return r.openNearestFolder(path.Dir(name))
	}
	return opened, err
}

// openInRoot opens a directory as if root were "/", so that no link or ".." leads out of it.
// It walks the path itself, because systemd's seccomp filter denies openat2, and
// [os.Root] refuses an absolute link, such as a /tmp that points to /var/tmp.
func openInRoot(root int, name string) (int, error) {
	const maxLinks, flags = 40, unix.O_PATH | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC
	trail := []int{root} // the directories from root down to the current one
	climbTo := func(depth int) {
		for _, fd := range trail[depth:] {
			_ = unix.Close(fd)
		}
		trail = trail[:depth]
	}
	defer climbTo(1)

	for links := 0; name != ""; {
		var part string
		part, name, _ = strings.Cut(name, "/")
		current := trail[len(trail)-1]
		var target [unix.PathMax]byte
		length, errLink := unix.Readlinkat(current, part, target[:])
		switch {
		case part == "" || part == ".":
		case part == "..":
			climbTo(max(len(trail)-1, 1))
		case errLink == nil && links == maxLinks:
			return -1, unix.ELOOP
		case errLink == nil:
			links++
			name = string(target[:length]) + "/" + name
			if path.IsAbs(name) {
				climbTo(1)
			}
		default:
			fd, err := unix.Openat(current, part, flags, 0)
			if err != nil {
				return -1, err
			}
			trail = append(trail, fd)
		}
	}
	return unix.Openat(trail[len(trail)-1], ".", flags, 0)
}

func (f folder) name() string { return f.dir.Name() }

func (f folder) close() { _ = f.dir.Close() }

// open follows no link, and does not wait for the other end of a FIFO.
func (f folder) open(name string, flags int) (file *os.File, err error) {
	const always = unix.O_NOFOLLOW | unix.O_NONBLOCK | unix.O_NOCTTY | unix.O_CLOEXEC
	fullName := path.Join(f.name(), name)
	err = f.user.do(func() error {
		fd, err := unix.Openat(int(f.dir.Fd()), name, flags|always, 0o600)
		if err != nil {
			return &fs.PathError{Op: "open", Path: fullName, Err: err}
		}
		file = os.NewFile(uintptr(fd), fullName)
		return nil
	})
	return file, err
}

// remove removes a file, which may be gone already.
func (f folder) remove(name string) {
	_ = f.user.do(func() error { return unix.Unlinkat(int(f.dir.Fd()), name, 0) })
}

// Open implements [fs.FS], for the folder itself and the regular files in it.
func (f folder) Open(name string) (fs.File, error) {
	file, err := f.open(name, unix.O_RDONLY)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); name != "." && (err != nil || !info.Mode().IsRegular()) {
		return nil, errors.Join(fs.ErrInvalid, file.Close())
	}
	return file, nil
}
