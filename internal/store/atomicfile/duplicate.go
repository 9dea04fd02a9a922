//go:build !windows

package atomicfile

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

var errNotGiven = errors.New("vtdiag was not started with that descriptor open for writing")

// duplicate returns a copy of a descriptor that this process has inherited.
func duplicate(number int, name string) (*os.File, error) {
	flags, errFlags := unix.FcntlInt(uintptr(number), unix.F_GETFD, 0)
	mode, errMode := unix.FcntlInt(uintptr(number), unix.F_GETFL, 0)
	// One that closes on exec was not inherited, and so belongs to Go's runtime or to a reader.
	if errFlags != nil || errMode != nil || flags&unix.FD_CLOEXEC != 0 || mode&unix.O_ACCMODE == unix.O_RDONLY {
		return nil, errNotGiven
	}
	copied, err := unix.FcntlInt(uintptr(number), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(copied), name), nil
}
