// Package driver is a module of its own.
package driver

import "syscall"

// Query blocks in a system call.
func Query() {
	for {
		_ = syscall.Pause()
	}
}
