package main

import (
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"sync/atomic"
	"time"
)

func init() {
	scenarios["compute"] = func(sizes []int) error { return busy(sizes, compute) }
	scenarios["switch"] = func(sizes []int) error { return busy(sizes, exchange) }
}

// A counter has a cache line to itself.
type counter struct {
	atomic.Uint64
	_ [120]byte
}

// busy adds to a crowd a worker for each processor. /work tells the units of
// work done so far, and the time that took.
func busy(sizes []int, work func(*counter)) error {
	if len(sizes) != 2 {
		return errors.New("usage: load compute|switch PARKED PINNED")
	}
	if err := crowd(sizes); err != nil {
		return err
	}
	done, start := make([]counter, runtime.GOMAXPROCS(0)), time.Now()
	for i := range done {
		go work(&done[i])
	}
	http.HandleFunc("/work", func(w http.ResponseWriter, _ *http.Request) {
		var sum uint64
		for i := range done {
			sum += done[i].Load()
		}
		fmt.Fprintln(w, sum, int64(time.Since(start)))
	})
	return nil
}

// spin is a chain of dependent steps, whose speed hardly varies with what else
// the machine's other hardware threads do.
func spin(x uint64, steps int) uint64 {
	for range steps {
		x = x*6364136223846793005 + 1442695040888963407
		x ^= x >> 29
	}
	return x
}

// compute never blocks.
func compute(done *counter) {
	for x := uint64(1); x != 0; done.Add(1) {
		x = spin(x, 10_000)
	}
}

// exchange hands a value to and fro between two tasks, with a few microseconds
// of work in between: some hundreds of thousands of switches a second.
func exchange(done *counter) {
	there, back := make(chan uint64), make(chan uint64)
	go func() {
		for x := range there {
			back <- spin(x, 2000)
		}
	}()
	for x := uint64(1); ; done.Add(1) {
		there <- spin(x, 2000)
		x = <-back
	}
}
