//go:build unix

package demo

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"syscall"
	"time"
)

const (
	stuckRequests = 120
	laterRequests = 300
	idleSessions  = 1000
	requestPeriod = 200 * time.Millisecond
	// settleTime lets the first requests reach their system calls, and age past the threshold of a pin.
	settleTime = 100 * time.Millisecond
)

// Misbehave runs the faulty service. It prints a line once the faults have set
// in. It cleans up and returns when stdin is closed, so also if its parent is killed.
func Misbehave() error {
	dir, err := os.MkdirTemp("", "vtdiag-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	config := filepath.Join(dir, "config.fifo")
	if err := syscall.Mkfifo(config, 0o600); err != nil {
		return err
	}
	for range idleSessions {
		go awaitClient()
	}
	startDeadlock()
	go render()
	pprof.Do(context.Background(), pprof.Labels("tenant", "acme"), func(context.Context) {
		for range stuckRequests {
			go handleRequest(config)
		}
	})
	time.Sleep(settleTime)
	go func() {
		for range laterRequests {
			time.Sleep(requestPeriod)
			go handleRequest(config)
		}
	}()

	// A stdin that Go can poll holds no thread, and so adds no pin of its own.
	if err := syscall.SetNonblock(syscall.Stdin, true); err != nil {
		return err
	}
	if _, err := fmt.Println("ready"); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, os.NewFile(uintptr(syscall.Stdin), "stdin"))
	return err
}

func handleRequest(config string) { _ = loadConfig(config) }

// loadConfig blocks for good, as on a hung network file system: nobody writes to the FIFO.
func loadConfig(path string) []byte {
	data, _ := os.ReadFile(path)
	return data
}

// render keeps its thread while it waits for the next frame.
func render() {
	runtime.LockOSThread()
	for {
		time.Sleep(250 * time.Millisecond)
	}
}

// awaitClient waits too, but holds no thread, and so is no problem.
func awaitClient() { select {} }
