// Package profiler takes the wall-clock profile of a process, with the best sampler for its runtime.
// It is apart from package target so that a program which only watches does not link the eBPF loader.
package profiler

import (
	"context"
	"time"

	"github.com/vtdiag/vtdiag/internal/target"
	"github.com/vtdiag/vtdiag/internal/target/focus"
	"github.com/vtdiag/vtdiag/internal/wall"
)

// Options adjust [Take].
type Options struct {
	Duration time.Duration
	// NoProbe samples snapshots even where the eBPF probe would load.
	NoProbe bool
	App     focus.App
}

// Take profiles process pid. If ctx is done or the process exits before the
// duration has passed, it returns the profile so far.
func Take(ctx context.Context, pid int, opts Options) (*wall.Profile, error) {
	profile := &wall.Profile{Prepare: opts.App.Task}
	err := target.With(pid, func(program target.Program) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		profile.Process = program.Info()
		return sample(ctx, program, profile, opts)
	})
	return profile, err
}
