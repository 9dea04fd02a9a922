package agent_test

import (
	"context"
	"os"
	"runtime/pprof"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/vtdiag/vtdiag/agent"
	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/testtarget"
)

func readPipe(fd int) { _, _ = syscall.Read(fd, make([]byte, 1)) }

// startPin pins a task in readPipe until release is called, or the test ends.
func startPin(t *testing.T) (release func()) {
	t.Helper()
	var fds [2]int
	if err := syscall.Pipe(fds[:]); err != nil {
		t.Fatal(err)
	}
	done := make(chan struct{})
	go pprof.Do(t.Context(), pprof.Labels("tenant", "acme"), func(context.Context) {
		defer close(done)
		readPipe(fds[0])
	})
	release = sync.OnceFunc(func() {
		_ = syscall.Close(fds[1])
		<-done
		_ = syscall.Close(fds[0])
	})
	t.Cleanup(release)
	return release
}

func TestDumpOfTheOwnProcess(t *testing.T) {
	startPin(t)
	var d *dump.Dump
	testtarget.Await(t, "a pin", func() bool {
		var err error
		if d, err = agent.DumpAll(t.Context(), os.Getpid()); err != nil {
			t.Fatal(err)
		}
		return d.Summary.Pinned == 1 && d.Summary.Mounted == 1
	})
	task := d.Tasks[0]
	if pin := task.Pin; pin.Reason != events.Syscall || !strings.HasPrefix(pin.BlockedOn, "read pipe:") ||
		!strings.HasSuffix(pin.Site.Function, ".readPipe") || task.Labels["tenant"] != "acme" {
		t.Errorf("got %+v with pin %+v", task, pin)
	}
	for task := range d.All() {
		for _, frame := range task.Stack {
			if strings.Contains(frame.Function, "/internal/golang.") {
				t.Errorf("the dump lists its own task: %v", task.Stack)
			}
		}
	}
}
