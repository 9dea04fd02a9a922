//go:build linux && (amd64 || arm64)

package server

import (
	"net/netip"

	"golang.org/x/sys/unix"

	"github.com/vtdiag/vtdiag/internal/proc"
)

// This file has what the server asks of the kernel.

func socketOwner(local, remote netip.AddrPort) (int, error) { return proc.SocketOwner(local, remote) }

func unitOf(pid int) string { return proc.Unit(pid) }

// ownedProgram returns a text that stands for the program of process pid, or "" unless the user owns that.
func ownedProgram(uid, pid int) string {
	program := proc.Fingerprint(pid)
	if owner, err := proc.Owner(pid); err != nil || owner != uid {
		return ""
	}
	return "program " + program
}

// executableOf names the program of a process that may be unreadable, or returns "".
func executableOf(pid int) string {
	outside, _ := proc.LookFromOutside(pid)
	return outside.Executable
}

// descriptorLimit returns how many files this process may have open.
func descriptorLimit() (uint64, error) {
	var limit unix.Rlimit
	err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit)
	return limit.Cur, err
}
