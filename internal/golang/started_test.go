//go:build linux

package golang

import (
	"testing"

	"github.com/vtdiag/vtdiag/internal/testtarget"
	"github.com/vtdiag/vtdiag/internal/watch/poll"
)

func TestStartedCountsEachGoStatement(t *testing.T) {
	t.Parallel()
	for _, toolchain := range testtarget.Toolchains(t) {
		t.Run(toolchain.Version, func(t *testing.T) {
			t.Parallel()
			target := testtarget.Start(t, testtarget.Build(t, testtarget.Options{Toolchain: toolchain}), "starts")
			p := openProcess(t, target.PID)
			source := p.Source(t.Context(), poll.Options{Shared: true})
			defer source.Close()
			target.Step(t) // After this the runtime has started its own goroutines.
			first := takeLook(t, p).Summary
			// The main goroutine is one more. Package runtime may have started a few that have ended.
			if first.Started < 1001 || first.Started > 1005 {
				t.Errorf("got %d after the first step, want about 1,001", first.Started)
			}
			for step := 1; step <= 4; step++ {
				target.Step(t)
				want := first.Started + uint64(step)*1000
				review, look := source.Review(t.Context()).Summary, takeLook(t, p).Summary
				if review.Started != want || look.Started != want || look.Tasks != first.Tasks+step*10 {
					t.Errorf("after step %d got %+v in a review and %+v in a look, want %d started", step, review, look, want)
				}
				if review.Memory.Used == 0 || look.Memory.Used == 0 {
					t.Errorf("got the memory %+v in a review and %+v in a look", review.Memory, look.Memory)
				}
			}
		})
	}
}
