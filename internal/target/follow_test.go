//go:build linux && (amd64 || arm64)

package target

import (
	"context"
	"errors"
	"sync"
	"testing"

	"github.com/vtdiag/vtdiag/internal/proc"
	"github.com/vtdiag/vtdiag/internal/testtarget"
	"github.com/vtdiag/vtdiag/internal/watch/poll"
)

func TestAProcessThatKeepsCallingExecIsFollowedAndNeverCalledExited(t *testing.T) {
	p := testtarget.Start(t, testtarget.Build(t, testtarget.Options{NoCgo: true}), "reexec", "0")
	ctx, cancel := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	defer wg.Wait()
	defer cancel()
	wg.Go(func() {
		err := Process(p.PID).Visit(ctx, Visitor{
			Use:  func(context.Context, poll.Program) error { return proc.ErrReplaced },
			Tell: func(note string) { t.Error(note) },
		})
		if ctx.Err() == nil {
			t.Errorf("the watch has ended, with the error %v", err)
		}
	})
	for programs := map[string]bool{}; len(programs) < 100 && !t.Failed(); programs[proc.Fingerprint(p.PID)] = true {
		if _, err := lookAt(p.PID, nil); errors.Is(err, proc.ErrExited) {
			t.Error(err)
		}
	}
}
