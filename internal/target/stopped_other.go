//go:build !linux

package target

// isStopped is false, since this platform can read no other process.
func isStopped(int) bool { return false }
