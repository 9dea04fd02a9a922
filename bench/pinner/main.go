//go:build linux

// Pinner makes pins of a given length, the first as its very first act, and exits:
//
//	pinner COUNT LENGTH
//
// Each pin is that of a new goroutine, and a pause of random length follows it.
package main

import (
	"errors"
	"log"
	"math/rand/v2"
	"os"
	"strconv"
	"sync"
	"syscall"
	"time"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: pinner COUNT LENGTH")
	}
	count, errCount := strconv.Atoi(os.Args[1])
	length, errLength := time.ParseDuration(os.Args[2])
	if err := errors.Join(errCount, errLength); err != nil {
		log.Fatal(err)
	}
	for range count {
		var wg sync.WaitGroup
		wg.Go(func() { pin(length) })
		wg.Wait()
		time.Sleep(rand.N(length))
	}
}

func pin(length time.Duration) {
	left := syscall.NsecToTimespec(length.Nanoseconds())
	for errors.Is(syscall.Nanosleep(&left, &left), syscall.EINTR) {
		continue // A signal has cut the sleep short.
	}
}
