// Meter runs a command with its output discarded, and prints the nanoseconds
// that it took and its peak resident memory in megabytes:
//
//	meter COMMAND [ARG...]
//
// It exists because Linux starts a child's ru_maxrss at the size of the process
// that forked it. Forked from the harness, a small command would report the
// harness's peak. Forked from here, it reports its own, from about 2 MB up.
package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"syscall"
	"time"
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("meter: ")
	if len(os.Args) < 2 {
		log.Fatal("usage: meter COMMAND [ARG...]")
	}
	cmd := exec.Command(os.Args[1], os.Args[2:]...)
	cmd.Stderr = os.Stderr
	// An interrupted harness kills only the meter.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	start := time.Now()
	if err := cmd.Run(); err != nil {
		log.Fatal(err)
	}
	wall := time.Since(start)
	peakKiB := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
	fmt.Println(wall.Nanoseconds(), float64(peakKiB)*1024/1e6)
}
