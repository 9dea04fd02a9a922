package main

import (
	"fmt"
	"io"
	"os"
	"runtime/pprof"
)

// stayHung takes the place of the line in which a kernel prints the runtime's profile of leaks, and exits.
// It leaves the profile alone, since taking it marks goroutines in a way that a reader could see.
func stayHung(*pprof.Profile) {
	fmt.Println("ready -")
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(0)
}
