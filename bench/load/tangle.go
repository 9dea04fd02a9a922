package main

import (
	"errors"
	"sync"
)

func init() { scenarios["tangle"] = tangle }

// tangle starts PARKED tasks that each wait on a channel of their own, two that are
// deadlocked, and BEHIND tasks that wait for one of the two's locks.
func tangle(sizes []int) error {
	if len(sizes) != 2 {
		return errors.New("usage: load tangle PARKED BEHIND")
	}
	parked, behind := sizes[0], sizes[1]

	a, b := new(sync.Mutex), new(sync.Mutex)
	var bothHold sync.WaitGroup
	bothHold.Add(2)
	go lockBoth(a, b, &bothHold)
	go lockBoth(b, a, &bothHold)
	bothHold.Wait()

	var started sync.WaitGroup
	started.Add(behind + parked)
	for range behind {
		go queue(&started, a)
	}
	inboxes = make([]chan struct{}, parked)
	for i := range inboxes {
		inboxes[i] = make(chan struct{})
		go park(&started, inboxes[i])
	}
	started.Wait()
	return nil
}

// inboxes keeps the channels reachable, so that their tasks have not leaked.
var inboxes []chan struct{}

func lockBoth(first, second *sync.Mutex, bothHold *sync.WaitGroup) {
	first.Lock()
	defer first.Unlock()
	bothHold.Done()
	bothHold.Wait()
	second.Lock()
	defer second.Unlock()
}

func queue(started *sync.WaitGroup, mu *sync.Mutex) {
	started.Done()
	mu.Lock()
	defer mu.Unlock()
}
