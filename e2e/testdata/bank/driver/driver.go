// Package driver is a dependency that blocks threads, as a database's driver in C does.
package driver

import (
	"sync"
	"syscall"
)

// Blocked is told of each call that is about to block for good.
var Blocked sync.WaitGroup

func read() {
	var pipe [2]int
	if err := syscall.Pipe(pipe[:]); err != nil {
		panic(err)
	}
	Blocked.Done()
	for {
		_, _ = syscall.Read(pipe[0], make([]byte, 1))
	}
}

// Exec blocks its caller.
func Exec() { read() }

// ExecContext blocks a goroutine of its own, and waits for that.
func ExecContext() {
	go read()
	select {}
}

// Listen blocks a goroutine of its own, and returns.
func Listen() { go read() }
