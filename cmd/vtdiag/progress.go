package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/vtdiag/vtdiag/internal/watch/pace"
)

// showProgress keeps a line up to date on f, if that is a terminal. stop erases it.
func showProgress(f *os.File, line func(elapsed time.Duration) string) (stop func()) {
	const period, erase = 500 * time.Millisecond, "\r\x1b[K"
	if !isTerminal(f) {
		return func() {}
	}
	ctx, cancel := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	wg.Go(func() {
		for start := time.Now(); pace.Sleep(ctx, period); {
			fmt.Fprint(f, erase, line(time.Since(start)))
		}
		fmt.Fprint(f, erase)
	})
	return func() {
		cancel()
		wg.Wait()
	}
}

// bar returns the progress line of work that takes a known time.
func bar(label string, total time.Duration) func(time.Duration) string {
	const width = 30
	return func(elapsed time.Duration) string {
		done := min(int(width*elapsed.Seconds()/total.Seconds()), width)
		return fmt.Sprintf("%s [%-*s] %s of %s; Ctrl-C ends early",
			label, width, strings.Repeat("=", done), elapsed.Round(time.Second), total)
	}
}
