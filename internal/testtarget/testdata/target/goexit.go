package main

import (
	"os"
	"runtime"
	"strings"
)

func init() { scenarios["goexit"] = goexit }

// goexit has one pin, and no main goroutine: that has ended, and its g has served others since.
func goexit() {
	runtime.GOMAXPROCS(1) // Each processor keeps its own free gs.
	go func() {
		poll(func() bool { return !strings.Contains(allStacks(), "goroutine 1 [") })
		spawn(100, func() { <-never })
		go readEmptyPipe()
		await(1, "syscall", "readEmptyPipe")
		ready()
		serveStdin()
		os.Exit(0)
	}()
	runtime.Goexit()
}
