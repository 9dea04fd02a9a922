//go:build linux

package proc

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

var (
	// ErrKernelThread means that the process runs no program.
	ErrKernelThread = errors.New("it is a kernel thread; vtdiag ps lists the processes that vtdiag can read")
)

// IsGone reports whether an error from [Process.Thread] means that the thread has ended.
func IsGone(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ESRCH) }

// A causeError has a message of its own, and matches its cause.
type causeError struct {
	cause   error
	message string
}

func (e *causeError) Error() string { return e.message }
func (e *causeError) Unwrap() error { return e.cause }

// explain turns a failure to read the process into its cause and remedy.
func (p *Process) explain(err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist) && p.dir == nil:
		return &causeError{ErrExited, "no such process; vtdiag ps lists the processes that vtdiag can read"}
	case IsGone(err), errors.Is(err, fs.ErrPermission) && p.isExiting():
		return ErrExited
	case errors.Is(err, fs.ErrPermission), errors.Is(err, unix.ENOSYS):
		scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope")
		remedy := permissionRemedy(strings.TrimSpace(string(scope)), os.Geteuid())
		return &causeError{fs.ErrPermission, "no permission to read its memory; " + remedy}
	case isShortage(err):
		return fmt.Errorf("%w; %s", err, shortageRemedy(err))
	}
	return err
}

// isShortage reports whether err says that vtdiag lacks descriptors or memory. That may pass.
func isShortage(err error) bool { return shortageRemedy(err) != "" }

func shortageRemedy(err error) string {
	switch {
	case errors.Is(err, unix.EMFILE):
		return "vtdiag is out of file descriptors, so raise its limit (ulimit -n, or systemd's LimitNOFILE)"
	case errors.Is(err, unix.ENFILE):
		return "the machine is out of file descriptors, so close some, or raise fs.file-max"
	case errors.Is(err, unix.ENOMEM):
		return "vtdiag is out of memory, so free some, or raise the limit of its cgroup"
	default:
		return ""
	}
}

// isExiting reports whether the process has begun to exit. Once its memory is
// gone, its files in /proc belong to root.
func (p *Process) isExiting() bool {
	if p.proc.PID == 0 {
		return false
	}
	stat, err := p.proc.Stat()
	return IsGone(err) || (err == nil && stat.Flags&flagExiting != 0)
}

// permissionRemedy advises a user who may not read a process, given Yama's
// ptrace_scope, which is empty on a kernel without Yama.
func permissionRemedy(yamaScope string, uid int) string {
	const capabilities = "CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH"
	switch {
	case yamaScope == "3":
		return "Yama (kernel.yama.ptrace_scope=3) forbids that even with sudo or CAP_SYS_PTRACE, " +
			"so use package agent inside the program"
	case uid == 0:
		return "root needs CAP_SYS_PTRACE (docker run --cap-add SYS_PTRACE), and seccomp and Yama must allow it"
	case yamaScope == "1" || yamaScope == "2":
		return "Yama (kernel.yama.ptrace_scope=" + yamaScope + ") guards even your own processes, " +
			"so use sudo, or give vtdiag " + capabilities
	default:
		return "use sudo, or give vtdiag " + capabilities +
			" (the process's own user needs neither, unless Yama restricts ptrace)"
	}
}
