package main

import "syscall"

func init() { scenarios["no-descriptors"] = noDescriptors }

// noDescriptors starts one pin at its first step, while it can open no file. The second step lifts that limit.
func noDescriptors() {
	var limit syscall.Rlimit
	check(syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	step = func() {
		check(syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: limit.Max}))
		pinOnPipe(1)
		step = func() { check(syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)) }
	}
	ready()
}
