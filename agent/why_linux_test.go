package agent_test

import (
	"context"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/vtdiag/vtdiag/agent"
	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/testtarget"
)

//go:noinline
func holdUntil(mu *sync.Mutex, held chan<- struct{}, release <-chan struct{}) {
	mu.Lock()
	close(held)
	<-release
	mu.Unlock()
}

//go:noinline
func queueFor(mu *sync.Mutex) {
	mu.Lock()
	defer mu.Unlock()
}

// countIn counts the tasks that have a function on their stacks whose name has the text.
func countIn(d *dump.Dump, text string) (n int) {
	for task := range d.All() {
		if slices.ContainsFunc(task.Stack, func(f events.Frame) bool { return strings.Contains(f.Function, text) }) {
			n++
		}
	}
	return n
}

func TestWhyNamesAHolderInTheOwnProcessAndLeavesOutVtdiag(t *testing.T) {
	const waiters = 20
	var tasks sync.WaitGroup
	defer tasks.Wait()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()

	watcher := agent.Agent{Output: io.Discard}
	tasks.Go(func() { _ = watcher.Run(ctx) })
	mu, held := new(sync.Mutex), make(chan struct{})
	tasks.Go(func() { holdUntil(mu, held, ctx.Done()) })
	<-held
	for range waiters {
		tasks.Go(func() { queueFor(mu) })
	}
	testtarget.Await(t, "the waiters and the agent", func() bool {
		d, err := agent.DumpAll(ctx, os.Getpid())
		return err == nil && countIn(d, "lockSlow") >= waiters && watcher.Stats().Watch != nil
	})

	d, err := agent.Why(ctx, os.Getpid())
	if err != nil {
		t.Fatal(err)
	}
	i := slices.IndexFunc(d.Findings, func(f dump.Finding) bool { return f.Kind == dump.StuckLock })
	if i < 0 || !strings.HasSuffix(d.Findings[i].Site, ".holdUntil") || d.Findings[i].Affected != waiters {
		t.Errorf("got %+v", d.Findings)
	}
	for _, own := range []string{"vtdiag/agent.", "vtdiag/internal/"} {
		if n := countIn(d, own); n > 0 {
			t.Errorf("%d tasks are in %s", n, own)
		}
	}
}
