package main

// A context cannot end a call that waits in the kernel: the open of a FIFO whose other end nobody
// has, a write to a pipe that nobody reads, a read from a file system that hangs. Any file can be
// such a one, so this file deals with them once, for every command:
//
//  1. The command runs on a goroutine of its own, and the main goroutine is its watchdog.
//  2. The command is due to end at the first signal, or once its -duration has passed.
//  3. From then on the watchdog counts the time in which the process only waits. Time in which it
//     computes is not counted, so a large profile is written whole, also on a busy machine.
//  4. After a few seconds of that it removes the temporary files, and exits without the command.

import (
	"context"
	"fmt"
	"runtime"
	"runtime/metrics"
	"sync/atomic"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/vtdiag/vtdiag/internal/store/atomicfile"
)

const (
	// maxWait is how long a command may wait once it is due to end. maxPeerWait is for one whose orderly
	// ending waits for others: for the last requests to a server, or for a JVM to stop its recording.
	maxWait     = 3 * time.Second
	maxPeerWait = 9 * time.Second

	checkInterval = 50 * time.Millisecond
	// lastStepTime bounds each thing that the watchdog does before it exits, since those can hang too.
	lastStepTime = 500 * time.Millisecond
)

// Linux gives a process's signal to its first thread, even while that waits for a file system and
// cannot handle it. Keeping that thread for the watchdog keeps every such wait off it.
func init() { runtime.LockOSThread() }

// A watchdog ends a command that is due to end, and cannot.
type watchdog struct {
	// expired is closed once -duration has passed.
	expired chan struct{}
	// followsChild says that the command passes signals on to a child, and lasts as long as that.
	followsChild atomic.Bool
	// awaitsPeers says that maxPeerWait applies.
	awaitsPeers atomic.Bool
}

// supervise runs app, reports its error and returns the exit status. ctx ends at the first signal.
func supervise(ctx context.Context, app *cli.Command, args []string) int {
	w := &watchdog{expired: make(chan struct{})}
	for _, cmd := range app.Commands {
		cmd.Before = w.arm
	}
	ended := make(chan int, 1)
	go func() { ended <- report(app.Run(ctx, args)) }()

	var occasion string
	select {
	case status := <-ended:
		return status
	case <-ctx.Done():
		occasion = "the signal"
	case <-w.expired:
		occasion = "the end of -duration"
	}
	for waited := time.Duration(0); waited < w.limit(); {
		select {
		case status := <-ended:
			return status
		case <-time.After(checkInterval):
		}
		if w.followsChild.Load() && hasChild() {
			waited = 0
		} else if !isComputing() {
			waited += checkInterval
		}
	}
	attempt(atomicfile.Abandon)
	attempt(func() {
		tell(fmt.Sprintf("gave up %s after %s: a read or a write does not return; "+
			"check for a pipe with nobody at its other end, or a file system that hangs", w.limit(), occasion))
	})
	return exitFailed
}

// arm tells the watchdog of a command whose flags have been parsed.
func (w *watchdog) arm(ctx context.Context, cmd *cli.Command) (context.Context, error) {
	w.followsChild.Store(cmd.Name == "run")
	w.awaitsPeers.Store(cmd.Name == "serve" || cmd.Bool("jfr") || cmd.Bool("lifecycle"))
	if d := cmd.Duration("duration"); d > 0 {
		time.AfterFunc(d, func() { close(w.expired) })
	}
	return ctx, nil
}

func (w *watchdog) limit() time.Duration {
	if w.awaitsPeers.Load() {
		return maxPeerWait
	}
	return maxWait
}

// isComputing reports whether any goroutine but the caller runs Go code, or is ready to.
func isComputing() bool {
	samples := []metrics.Sample{
		{Name: "/sched/goroutines/running:goroutines"}, {Name: "/sched/goroutines/runnable:goroutines"},
	}
	metrics.Read(samples)
	return samples[0].Value.Uint64()+samples[1].Value.Uint64() > 1
}

// attempt calls step, and waits for it for at most lastStepTime.
func attempt(step func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		step()
	}()
	select {
	case <-done:
	case <-time.After(lastStepTime):
	}
}
