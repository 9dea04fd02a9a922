//go:build libraries

package main

import (
	"context"
	"time"
)

// The cases whose names begin with "queue" are no pools, and have the size 0.
func init() {
	poolCases["channel-global"] = channelGlobal
	poolCases["channel-methods"] = channelMethods
	poolCases["channel-twin"] = channelMethods // the same code, with another channel
	poolCases["channel-dispatch"] = channelDispatch
	poolCases["channel-workers"] = channelWorkers
	poolCases["channel-nested"] = channelNested
	poolCases["channel-leaked"] = channelLeaked
	poolCases["queue-jobs"] = queueJobs
	poolCases["queue-signals"] = queueSignals
}

var globalSlots = make(chan struct{}, 3)

func channelGlobal(r *poolRecord) {
	use := func() {
		globalSlots <- struct{}{}
		defer func() { <-globalSlots }()
		r.keeps()
	}
	startAndBlock(1, func() { // It has given its slot back.
		globalSlots <- struct{}{}
		<-globalSlots
		park()
	})
	startAndBlock(3, use)
	r.queue(5, use)
	r.size, r.inUse = cap(globalSlots), len(globalSlots)
}

type turnstile struct {
	name  string
	slots chan bool
}

//go:noinline
func (t *turnstile) enter(ctx context.Context) error {
	select {
	case t.slots <- true:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

//go:noinline
func (t *turnstile) leave() { <-t.slots }

func channelMethods(r *poolRecord) {
	t := &turnstile{slots: make(chan bool, 2)}
	ctx, cancel := context.WithCancel(context.Background())
	time.AfterFunc(time.Hour, cancel)
	use := func(before func()) {
		before()
		if t.enter(ctx) != nil {
			return
		}
		defer t.leave()
		r.keeps()
	}
	startAndBlock(1, func() { use(park) }) // It has not asked for a slot yet.
	startAndBlock(2, func() { use(func() {}) })
	r.queue(5, func() { use(func() {}) })
	r.size, r.inUse = cap(t.slots), len(t.slots)
}

// channelDispatch has one task that takes the slots, for tasks that it starts.
func channelDispatch(r *poolRecord) {
	slots := make(chan struct{}, 3)
	r.queue(1, func() {
		for {
			slots <- struct{}{}
			go func() {
				defer func() { <-slots }()
				r.keeps()
			}()
		}
	})
	r.size, r.inUse = cap(slots), len(slots)
}

// channelWorkers defers nothing, and has a worker that is idle.
func channelWorkers(r *poolRecord) {
	slots := make(chan int, 2)
	work := func(jobs chan int) {
		for job := range jobs {
			slots <- job
			r.keeps()
			<-slots
		}
	}
	jobs := make(chan int, 10)
	for i := 0; i < cap(jobs); i++ {
		jobs <- i
	}
	startAndBlock(1, func() { work(make(chan int)) })
	startAndBlock(2, func() { work(jobs) })
	r.queue(3, func() { work(jobs) })
	r.size, r.inUse = cap(slots), len(slots)
}

// channelNested has holders that wait for a second slot.
func channelNested(r *poolRecord) {
	slots, full := make(chan struct{}, 2), make(chan struct{})
	startAndBlock(2, func() {
		withSlot(slots, func() {
			r.holds()
			r.waits()
			<-full
			withSlot(slots, park)
		})
	})
	close(full)
	r.queue(3, func() { withSlot(slots, park) })
	r.size, r.inUse = cap(slots), len(slots)
}

func withSlot(slots chan struct{}, f func()) {
	slots <- struct{}{}
	defer func() { <-slots }()
	f()
}

// channelLeaked has slots that were never given back.
func channelLeaked(r *poolRecord) {
	slots := make(chan struct{}, 2)
	startAndBlock(2, func() { slots <- struct{}{} })
	r.queue(3, func() { withSlot(slots, park) })
	r.size, r.inUse = cap(slots), len(slots)
}

// queueJobs has a producer that starts its own consumers, and waits for their results.
func queueJobs(r *poolRecord) {
	r.queue(1, func() {
		jobs, done := make(chan int, 2), make(chan struct{})
		for i := 0; i < 10; i++ {
			jobs <- i
			if i == 0 {
				go func() {
					for range jobs {
						park()
					}
				}()
			}
		}
		<-done
	})
}

// queueSignals carries no data, like a semaphore, but to a task that never sends.
func queueSignals(r *poolRecord) {
	wake := make(chan struct{}, 1)
	startAndBlock(1, func() {
		for {
			<-wake
			park()
		}
	})
	startAndBlock(2, func() { wake <- struct{}{} })
	r.queue(3, func() { wake <- struct{}{} })
}
