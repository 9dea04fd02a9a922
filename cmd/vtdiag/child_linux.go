package main

import "golang.org/x/sys/unix"

// hasChild reports whether this process has a child that it has not reaped.
func hasChild() bool {
	return unix.Waitid(unix.P_ALL, 0, new(unix.Siginfo), unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil) == nil
}
