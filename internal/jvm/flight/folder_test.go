//go:build linux

package flight

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// The truth is the kernel's own RESOLVE_IN_ROOT, on seeded trees of folders and links.
func TestOpenInRootResolvesAsTheKernelDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	randomPath := func() string {
		names := []string{"a", "b", "x", "y", "..", ".", ""}
		parts := make([]string, 1+random.IntN(4))
		for i := range parts {
			parts[i] = names[random.IntN(len(names))]
		}
		return strings.Join(parts, "/") + "/"
	}
	opened := 0
	for range 30 {
		dir := t.TempDir()
		for _, folder := range []string{".", "a", "b", "a/a", "a/b"} {
			check(t, os.MkdirAll(filepath.Join(dir, folder), 0o700))
			check(t, os.Symlink(randomPath(), filepath.Join(dir, folder, "x")))
			check(t, os.Symlink("/"+randomPath(), filepath.Join(dir, folder, "y")))
		}
		root, err := unix.Open(dir, unix.O_PATH|unix.O_CLOEXEC, 0)
		check(t, err)
		for range 100 {
			name := randomPath()
			want, errWant := inodeOf(openByKernel(root, name))
			if errors.Is(errWant, unix.ENOSYS) {
				testtarget.Skip(t, "the kernel has no openat2 to compare with")
			}
			if got, err := inodeOf(openInRoot(root, name)); got != want || !errors.Is(err, errWant) {
				t.Errorf("%s in %s: got inode %d (%v), want %d (%v)", name, dir, got, err, want, errWant)
			}
			if errWant == nil {
				opened++
			}
		}
		check(t, unix.Close(root))
	}
	if opened < 500 {
		t.Errorf("only %d of the paths exist", opened)
	}
}

func openByKernel(root int, name string) (int, error) {
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT}
	for {
		// The kernel asks for another call if anything was mounted or renamed meanwhile.
		if fd, err := unix.Openat2(root, name, &how); !errors.Is(err, unix.EAGAIN) {
			return fd, err
		}
	}
}

// inodeOf identifies and closes the result of an open.
func inodeOf(fd int, err error) (uint64, error) {
	if err != nil {
		return 0, err
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	err = unix.Fstat(fd, &stat)
	return stat.Ino, err
}
