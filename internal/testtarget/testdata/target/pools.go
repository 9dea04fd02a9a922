//go:build libraries

package main

import (
	"fmt"
	"runtime"
	"strings"
	"sync"
)

func init() { scenarios["pools"] = pools }

// poolCases set up one pool each, or something that resembles one.
var poolCases = map[string]func(*poolRecord){}

// A poolRecord is what the program knows of a pool. Its tasks note their own ids.
type poolRecord struct {
	size, inUse int

	mu               sync.Mutex
	holders, waiters []string
}

// pools prints NAME=SIZE/IN-USE/HOLDERS/WAITERS for each case, with commas between the ids of tasks.
func pools() {
	var details []string
	for name, setUp := range poolCases {
		r := new(poolRecord)
		setUp(r)
		awaitBlocked()
		details = append(details, r.describe(name))
	}
	ready(details...)
}

func (r *poolRecord) describe(name string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return fmt.Sprintf("%s=%d/%d/%s/%s", name, r.size, r.inUse, strings.Join(r.holders, ","), strings.Join(r.waiters, ","))
}

func (r *poolRecord) holds() { r.note(&r.holders) }
func (r *poolRecord) waits() { r.note(&r.waiters) }

func (r *poolRecord) note(ids *[]string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	*ids = append(*ids, ownGoroutineID())
}

// keeps parks the calling task as a holder.
//
//go:noinline
func (r *poolRecord) keeps() {
	r.holds()
	park()
}

// queue starts n waiters that call f.
func (r *poolRecord) queue(n int, f func()) {
	startAndBlock(n, func() {
		r.waits()
		f()
	})
}

func ownGoroutineID() string {
	buf := make([]byte, 64)
	return strings.Fields(string(buf[:runtime.Stack(buf, false)]))[1]
}

// startAndBlock starts n tasks, and returns once they can go no further.
func startAndBlock(n int, f func()) {
	spawn(n, f)
	poll(func() bool {
		_, others, _ := strings.Cut(allStacks(), "\n\n")
		return !strings.Contains(others, " [runnable") && !strings.Contains(others, " [semacquire") &&
			!strings.Contains(others, "main.(*poolRecord).note(")
	})
}
