//go:build linux && (amd64 || arm64)

package profiler

import (
	"context"
	"fmt"

	"github.com/vtdiag/vtdiag/internal/golang"
	"github.com/vtdiag/vtdiag/internal/golang/probe"
	"github.com/vtdiag/vtdiag/internal/jvm"
	"github.com/vtdiag/vtdiag/internal/target"
	"github.com/vtdiag/vtdiag/internal/wall"
	"github.com/vtdiag/vtdiag/internal/watch"
	"github.com/vtdiag/vtdiag/internal/watch/poll"
)

const runningJava wall.State = "running-java"

const snapshotLimits = "Waiting for a CPU counts as running, and threads without a task as idle; " +
	"running can be taken for what follows it if it is brief or the machine is overloaded, " +
	"and C that computes has no symbol."

// sample fills profile with the best sampler for program, and notes which that is.
func sample(ctx context.Context, program target.Program, profile *wall.Profile, opts Options) error {
	switch program := program.(type) {
	case *golang.Process:
		return sampleGo(ctx, program, profile, opts)
	case *jvm.Process:
		return sampleJVM(ctx, program, profile, opts)
	default:
		return fmt.Errorf("vtdiag cannot profile a program of the runtime %q", profile.Process.Runtime)
	}
}

// sampleGo uses the eBPF probe, and falls back on snapshots, which need no more privilege than a dump.
func sampleGo(ctx context.Context, process *golang.Process, profile *wall.Profile, opts Options) error {
	why := "as asked"
	if !opts.NoProbe {
		sampler, err := probe.NewSampler(ctx, process, profile)
		if err == nil {
			profile.Note("Made with the eBPF probe.")
			return profile.Run(ctx, sampler, opts.Duration)
		}
		why = fmt.Sprint("since the eBPF probe did not load: ", err)
	}
	profile.Note("Made from snapshots, " + why + ".")
	profile.Note(snapshotLimits)
	return profile.Run(ctx, wall.NewSnapshots(ctx, process, profile, probe.RunningState), opts.Duration)
}

// sampleJVM runs a watch, whose polls already tell what each carrier does.
func sampleJVM(ctx context.Context, process *jvm.Process, profile *wall.Profile, opts Options) error {
	profile.Note("Made from the kernel's clocks and looks at the JVM's memory. Running time has no stack.")
	ctx, cancel := context.WithTimeout(ctx, opts.Duration)
	defer cancel()
	return profile.RunGauges(runningJava, func(look func(poll.Gauge) error) error {
		return new(watch.Watch).Run(ctx, target.Opened(process), watch.Options{Gauge: look})
	})
}
