package main

import (
	"errors"
	"log"
	"os"
	"strings"
	"sync"
	"time"
)

// These scenarios are incidents that vtdiag why must explain, and a healthy program that resembles them.
func init() {
	scenarios["hang-lock-order"] = hangLockOrder
	scenarios["hang-lock-forgotten"] = hangLockForgotten
	scenarios["hang-log-pipe"] = hangLogPipe
	scenarios["hang-chain"] = hangChain
	scenarios["hang-read-twice"] = hangReadTwice
	scenarios["hang-none"] = hangNone
}

// hangCrowd is how many tasks wait behind the cause of each incident.
const hangCrowd = 30

// awaitAtLock returns once n tasks are parked in function, in a wait for a lock of package sync.
func awaitAtLock(n int, function string) { await(n, "sync.", function) }

type stockroom struct {
	mu    sync.Mutex
	boxes int
}

var northRoom, southRoom = new(stockroom), new(stockroom)

//go:noinline
func moveBox(from, to *stockroom, bothInside *sync.WaitGroup) {
	from.mu.Lock()
	defer from.mu.Unlock()
	bothInside.Done()
	bothInside.Wait()
	to.mu.Lock()
	defer to.mu.Unlock()
	from.boxes, to.boxes = from.boxes-1, to.boxes+1
}

//go:noinline
func countBoxes(room *stockroom) int {
	room.mu.Lock()
	defer room.mu.Unlock()
	return room.boxes
}

func queueAt(room *stockroom) {
	spawn(hangCrowd, func() { countBoxes(room) })
	awaitAtLock(hangCrowd, "countBoxes")
}

// hangLockOrder has two tasks that take two locks in opposite orders.
func hangLockOrder() {
	var bothInside sync.WaitGroup
	bothInside.Add(2)
	go moveBox(northRoom, southRoom, &bothInside)
	go moveBox(southRoom, northRoom, &bothInside)
	await(2, "sync.Mutex", "moveBox")
	queueAt(northRoom)
	ready()
}

//go:noinline
func takeBox(room *stockroom) error {
	room.mu.Lock()
	if room.boxes == 0 {
		return errors.New("empty") // This is the bug.
	}
	room.boxes--
	room.mu.Unlock()
	return nil
}

// hangLockForgotten has a lock whose holder has ended.
func hangLockForgotten() {
	failed := make(chan error)
	go func() { failed <- takeBox(northRoom) }()
	<-failed
	queueAt(northRoom)
	ready()
}

//go:noinline
func logRequest(logger *log.Logger, line string) { logger.Print(line) }

// hangLogPipe logs to a pipe that nobody reads. Each line is larger than the pipe.
func hangLogPipe() {
	logger, line := log.New(os.NewFile(uintptr(newPipe().w), "log"), "", 0), strings.Repeat("x", 1<<17)
	spawn(1+hangCrowd, func() { logRequest(logger, line) })
	awaitAtLock(hangCrowd, "logRequest")
	await(1, "syscall", "logRequest")
	ready()
}

//go:noinline
func awaitDelivery(room *stockroom) {
	room.mu.Lock()
	defer room.mu.Unlock()
	park()
}

// hangChain has a lock whose holder waits for another, whose holder waits on a channel.
func hangChain() {
	go awaitDelivery(southRoom)
	await(1, "chan receive", "awaitDelivery")
	var alone sync.WaitGroup
	alone.Add(1)
	go moveBox(northRoom, southRoom, &alone)
	await(1, "sync.Mutex", "moveBox")
	queueAt(northRoom)
	ready()
}

type priceList struct {
	mu    sync.RWMutex
	price int
}

var currentPrices = new(priceList)

//go:noinline
func readPrice(list *priceList) int {
	list.mu.RLock()
	defer list.mu.RUnlock()
	return list.price
}

//go:noinline
func quoteOrder(list *priceList, goOn chan struct{}) int {
	list.mu.RLock()
	defer list.mu.RUnlock()
	<-goOn
	return readPrice(list)
}

//go:noinline
func raisePrice(list *priceList) {
	list.mu.Lock()
	defer list.mu.Unlock()
	list.price++
}

// hangReadTwice has a reader that takes its lock again, after a writer has asked for it.
func hangReadTwice() {
	goOn := make(chan struct{})
	go quoteOrder(currentPrices, goOn)
	await(1, "chan receive", "quoteOrder")
	go raisePrice(currentPrices)
	awaitAtLock(1, "raisePrice")
	close(goOn)
	spawn(hangCrowd, func() { readPrice(currentPrices) })
	awaitAtLock(1+hangCrowd, "readPrice")
	ready()
}

//go:noinline
func restock(room *stockroom) {
	room.mu.Lock()
	defer room.mu.Unlock()
	time.Sleep(10 * time.Millisecond)
}

// hangNone is healthy. Its lock and its semaphore are so busy that most of their waiters stand still for a second.
// A standby waits for ever for another lock, and workers for jobs.
func hangNone() {
	const busyTasks = 300
	slots := make(chan struct{}, 2)
	spawn(busyTasks, func() {
		for {
			restock(northRoom)
		}
	})
	spawn(busyTasks, func() {
		for {
			slots <- struct{}{}
			time.Sleep(20 * time.Millisecond)
			<-slots
		}
	})
	go awaitDelivery(southRoom)
	await(1, "chan receive", "awaitDelivery")
	go countBoxes(southRoom)
	awaitAtLock(1, "countBoxes")
	spawn(hangCrowd, park)
	ready()
}
