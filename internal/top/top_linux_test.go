package top

import (
	"context"
	"io"
	"runtime/pprof"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"
	"go.uber.org/goleak"

	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// jobsRunning returns the functions of top's jobs that are on some goroutine's stack now.
func jobsRunning(t *testing.T) (found []string) {
	var stacks strings.Builder
	if err := pprof.Lookup("goroutine").WriteTo(&stacks, 1); err != nil {
		t.Fatal(err)
	}
	for _, function := range []string{"run", "keepDumping", "next"} {
		if strings.Contains(stacks.String(), "top.(*monitor)."+function+"+") {
			found = append(found, function)
		}
	}
	return found
}

func TestRunJoinsItsGoroutines(t *testing.T) {
	p := testtarget.Start(t, testtarget.Build(t, testtarget.Options{}), "pinned", "1")
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	returned := make(chan error, 1)
	go func() {
		_, err := run(ctx, Options{PID: p.PID},
			tea.WithoutSignalHandler(), tea.WithInput(nil), tea.WithOutput(io.Discard), tea.WithWindowSize(80, 24))
		returned <- err
	}()
	testtarget.Await(t, "all three jobs to run", func() bool { return len(jobsRunning(t)) == 3 })

	cancel()
	if err := <-returned; err != nil {
		t.Error(err)
	}
	// goleak gives goroutines time to end, so it alone would not show that run has waited.
	if left := jobsRunning(t); len(left) > 0 {
		t.Errorf("run has returned before %v", left)
	}
}
