package main

import (
	"fmt"
	"os"
	"syscall"
	"testing"
)

// TestMain lets "go test -args SCENARIO" run a scenario. The go command gives
// a test no stdin, so the test borrows the command's own.
func TestMain(*testing.M) {
	stdin := must(syscall.Open(fmt.Sprintf("/proc/%d/fd/0", os.Getppid()), syscall.O_RDONLY, 0))
	check(syscall.Dup3(stdin, syscall.Stdin, 0))
	main()
}
