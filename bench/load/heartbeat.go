package main

import (
	"fmt"
	"net/http"
	"time"
)

const heartbeatPeriod = time.Millisecond

// A heartbeat is a task that wakes often and notes how late it woke. Whatever
// stops the world or the process shows as a late beat.
type heartbeat chan chan time.Duration

func startHeartbeat() heartbeat {
	h := make(heartbeat)
	go h.beat()
	return h
}

func (h heartbeat) beat() {
	var longest time.Duration
	for last := time.Now(); ; {
		time.Sleep(heartbeatPeriod)
		now := time.Now()
		longest = max(longest, now.Sub(last)-heartbeatPeriod)
		last = now
		// Answering only after a beat means that no answer can miss a stall
		// that has just ended.
		select {
		case reply := <-h:
			reply <- longest
			longest = 0
		default:
		}
	}
}

// ServeHTTP answers with the longest stall since the last request, in nanoseconds.
func (h heartbeat) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	reply := make(chan time.Duration, 1)
	h <- reply
	fmt.Fprintln(w, (<-reply).Nanoseconds())
}
