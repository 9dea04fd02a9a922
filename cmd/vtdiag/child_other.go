//go:build !linux

package main

// hasChild reports false, since vtdiag run starts a command only on Linux.
func hasChild() bool { return false }
