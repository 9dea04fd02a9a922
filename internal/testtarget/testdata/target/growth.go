package main

import (
	"math/rand"
	"time"
)

func init() { scenarios["growth"] = growth }

// growth gains tasks at four sites. Only those in forgottenWatchdog pile up, by 500 a second. The others are
// a burst, a ramp-up of tasks that turn over, and one of tasks that work. After each minute it begins anew.
func growth() {
	go func() {
		for {
			growForAMinute()
		}
	}()
	ready()
}

func growForAMinute() {
	over := make(chan struct{})
	defer close(over)
	for tenth := 0; tenth < 600; tenth++ {
		spawn(50, func() { forgottenWatchdog(over) })
		spawn(20, passingSession)
		spawn(12, func() { tickingWorker(over) })
		if tenth == 100 {
			spawn(3000, func() { burstRequest(over) })
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func forgottenWatchdog(over <-chan struct{}) { <-over }

func burstRequest(over <-chan struct{}) { <-over }

func passingSession() { time.Sleep(time.Duration(rand.Int63n(int64(30 * time.Second)))) }

func tickingWorker(over <-chan struct{}) {
	for {
		select {
		case <-over:
			return
		case <-time.After(3 * time.Second):
		}
	}
}
