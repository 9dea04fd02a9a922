package main

import (
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"
)

func init() { scenarios["doomed"] = doomed }

// doomed has 50 pins in readEmptyPipe. On SIGUSR1 more of them make it crash at its limit of 100 threads.
func doomed() {
	runtime.GOMAXPROCS(2) // On a large machine the collector's workers would use up the rest.
	debug.SetMaxThreads(100)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGUSR1)
	go func() {
		<-signals
		spawn(100, readEmptyPipe)
	}()
	pinOnPipe(50)
	ready()
}
