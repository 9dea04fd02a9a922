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
var pinners = map[string]func(time.Duration){
	"sleepInC": sleepInC, "sleepInKernel": sleepInKernel, "sleepLocked": sleepLocked,
}

// A timedCall is a function, with the time that it is asked to take.
type timedCall struct {
	name     string
	function func(time.Duration)
	length   time.Duration
}

// repeatCalls starts a task for each series, which makes those calls in turn until the program exits.
// If the scenario has an argument, the record of all calls is then saved there.
func repeatCalls(series ...[]timedCall) {
	var calls record
	var exiting atomic.Bool
	var running sync.WaitGroup
	keepsRecord := flag.NArg() > 1
	running.Add(len(series))
	for _, inTurn := range series {
		go func(inTurn []timedCall) {
			defer running.Done()
			for i := 0; !exiting.Load(); i++ {
				call, began := inTurn[i%len(inTurn)], time.Now()
				call.function(call.length)
				if keepsRecord {
					calls.add(call.name, began)
				}
			}
		}(inTurn)
	}
	stopAgent := beforeExit
	beforeExit = func() {
		stopAgent()
		exiting.Store(true)
		running.Wait()
		if keepsRecord {
			calls.save(arg(1))
		}
	}
}

// repeatPins has a task for each reason, which makes calls of that length without end.
func repeatPins(length time.Duration) {
	var series [][]timedCall
	for name, pin := range pinners {
		series = append(series, []timedCall{{name, pin, length}})
	}
	repeatCalls(series...)
	ready()
}

// short [RECORD] makes calls of 1 ms for each reason, which is below the pin threshold.
func short() { repeatPins(time.Millisecond) }

// periodic [RECORD] makes pins of 50 ms for each reason.
func periodic() { repeatPins(50 * time.Millisecond) }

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

// split [RECORD] has one task that spends 60% of its time in sleepInC, 30% in burn and 10% in
// sleepInKernel, unless a busy machine stretches them. Another task stays in readEmptyPipe.
func split() {
	const tenth = 10 * time.Millisecond
	pinOnPipe(1)
	repeatCalls([]timedCall{
		{"sleepInC", sleepInC, 6 * tenth}, {"burn", burn, 3 * tenth}, {"sleepInKernel", sleepInKernel, tenth},
	})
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

// replace PROGRAM ARG... pins a task in readEmptyPipe, and execs on SIGUSR1.
func replace() {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGUSR1)
	go func() {
		<-signals
		check(syscall.SetNonblock(syscall.Stdin, false)) // The next program expects it so.
		check(syscall.Exec(arg(1), flag.Args()[1:], nil))
	}()
	pinOnPipe(1)
	ready()
}
