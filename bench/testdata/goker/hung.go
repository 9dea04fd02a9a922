package main

import (
	"fmt"
	"io"
	"log"
	"os"
	"runtime/pprof"
)

// stayHung takes the place of the line in which a kernel prints the runtime's profile of leaks, and exits.
// It takes the profile only in the end, since that marks goroutines in a way that a reader could see.
func stayHung(leaks *pprof.Profile) {
	fmt.Println("ready -")
	_, _ = io.Copy(io.Discard, os.Stdin)
	// The harness makes the file if it wants the profile.
	if file, err := os.OpenFile(os.Getenv("LEAK_PROFILE"), os.O_WRONLY, 0); err == nil {
		if err := leaks.WriteTo(file, 2); err != nil {
			log.Fatal(err)
		}
	}
	os.Exit(0)
}
