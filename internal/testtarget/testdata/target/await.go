package main

import (
	"runtime"
	"strings"
	"time"
)

func spawn(n int, f func()) {
	for i := 0; i < n; i++ {
		go f()
	}
}

func allStacks() string {
	for size := 64<<10 + 1<<10*runtime.NumGoroutine(); ; size *= 2 {
		buf := make([]byte, size)
		if n := runtime.Stack(buf, true); n < size {
			return string(buf[:n])
		}
	}
}

// await returns once n goroutines are in the given state, as tracebacks name
// it, with function on their stacks.
func await(n int, state, function string) {
	poll(func() bool {
		found := 0
		for _, stack := range strings.Split(allStacks(), "\n\n") {
			if strings.Contains(stack, " ["+state) && strings.Contains(stack, "."+function+"(") {
				found++
			}
		}
		return found >= n
	})
}

// awaitBlocked returns once no goroutine but the caller's can run.
func awaitBlocked() {
	poll(func() bool {
		_, others, _ := strings.Cut(allStacks(), "\n\n")
		return !strings.Contains(others, " [runnable")
	})
}

func poll(done func() bool) {
	for !done() {
		time.Sleep(2 * time.Millisecond)
	}
}
