package main

import (
	"flag"
	"math/rand"
	"os"
	"os/signal"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// The scenarios of this file have answers that show only over time.

// pinners has a function for each of the reasons cgo, syscall and locked.
var pinners = []func(time.Duration){sleepInC, sleepInKernel, sleepLocked}

// short makes endless 1 ms calls of each kind, all below the pin threshold.
func short() {
	for _, pin := range pinners {
		go func(pin func(time.Duration)) {
			for {
				pin(time.Millisecond)
			}
		}(pin)
	}
	ready()
}

// brief waits for SIGUSR1. Then for 5 s one task makes calls of 1 to 5 ms to
// sleepInKernel, and another to sleepInC with as long a wait off its thread after each.
// After that one stays in sleepLocked. At the end it prints how long the calls
// were asked to block, and how long they took, which includes waits for a CPU.
func brief() {
	var asked, took atomic.Int64
	var running sync.WaitGroup
	call := func(pin, rest func(time.Duration)) {
		defer running.Done()
		for end := time.Now().Add(5 * time.Second); time.Now().Before(end); {
			d := time.Millisecond + time.Duration(rand.Int63n(int64(4*time.Millisecond)))
			start := time.Now()
			pin(d)
			took.Add(int64(time.Since(start)))
			asked.Add(int64(d))
			rest(d)
		}
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGUSR1)
	go func() {
		<-signals
		running.Add(2)
		go call(sleepInKernel, func(time.Duration) {})
		go call(sleepInC, time.Sleep)
		running.Wait()
		sleepLocked(time.Hour)
	}()
	beforeExit = func() { println(asked.Load(), took.Load()) }
	ready()
}

// periodic gives a watcher a second to attach, makes 40 pins of 50 ms for each
// reason, and exits.
func periodic() { periodicAfter(time.Second) }

func periodicAfter(delay time.Duration) {
	ready()
	go func() {
		time.Sleep(delay)
		var running sync.WaitGroup
		running.Add(len(pinners))
		for _, pin := range pinners {
			go func(pin func(time.Duration)) {
				defer running.Done()
				for i := 0; i < 40; i++ {
					pin(50 * time.Millisecond)
				}
			}(pin)
		}
		running.Wait()
		time.Sleep(50 * time.Millisecond) // for an agent to see the last pins end
		beforeExit()
		os.Exit(0)
	}()
}

// split has one task that spends 60% of its time in sleepInC, 30% in burn and
// 10% in sleepInKernel, and another that stays in readEmptyPipe. A busy machine
// stretches the sleeps, so at the end it prints the three times that it measured.
func split() {
	pinOnPipe(1)
	var spent [3]atomic.Int64
	go func() {
		const tenth = 10 * time.Millisecond
		timed := func(i int, f func(time.Duration), d time.Duration) {
			start := time.Now()
			f(d)
			spent[i].Add(int64(time.Since(start)))
		}
		for {
			timed(0, sleepInC, 6*tenth)
			timed(1, burn, 3*tenth)
			timed(2, sleepInKernel, tenth)
		}
	}()
	beforeExit = func() { println(spent[0].Load(), spent[1].Load(), spent[2].Load()) }
	ready()
}

// fifoLeak DIR gains ten pins a second in openFIFO, toward its own limit of
// 2,000 threads. The detail is the FIFO's path.
func fifoLeak() {
	debug.SetMaxThreads(2000)
	path := makeFIFO(arg(1), "leak.fifo")
	go func() {
		for tick := time.Tick(time.Second / 10); ; <-tick {
			go openFIFO(path)
		}
	}()
	await(1, "syscall", "openFIFO")
	ready(path)
}

// exhaust crashes at its limit of 100 threads, nearly all in readEmptyPipe.
func exhaust() {
	debug.SetMaxThreads(100)
	spawn(50, park)
	ready()
	spawn(200, readEmptyPipe)
}

// afterCrowd leaves 300 idle threads and keeps 100 pinned in readEmptyPipe. Then
// it makes the pins of periodic, on threads that have long been quiet.
func afterCrowd() {
	pinOnPipe(100)
	var burst sync.WaitGroup
	burst.Add(300)
	spawn(300, func() {
		defer burst.Done()
		sleepInKernel(200 * time.Millisecond)
	})
	burst.Wait()
	periodicAfter(3 * time.Second)
}

// replace PROGRAM ARG... pins a task in readEmptyPipe, and execs on SIGUSR1.
func replace() {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGUSR1)
	go func() {
		<-signals
		check(syscall.SetNonblock(syscall.Stdin, false)) // as the next program expects it
		check(syscall.Exec(arg(1), flag.Args()[1:], nil))
	}()
	pinOnPipe(1)
	ready()
}
