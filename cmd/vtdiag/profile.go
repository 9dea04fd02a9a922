package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/vtdiag/vtdiag/internal/target/profiler"
	"github.com/vtdiag/vtdiag/internal/wall"
)

func profileCommand() *cli.Command {
	return &cli.Command{
		Name:      "profile",
		Usage:     "show where the time of a process's threads goes, blocked or not",
		ArgsUsage: "PID",
		Flags: []cli.Flag{
			durationFlag(10*time.Second, "profile for this long"),
			&cli.StringFlag{Name: "o", Usage: "write to `FILE`: .pb.gz for pprof, .html for a flame graph, or .folded"},
			appFlag(),
			&cli.BoolFlag{Name: "idle", Usage: "include idle threads in the file"},
			&cli.BoolFlag{Name: "no-ebpf", Usage: "sample snapshots even where the eBPF probe would load"},
		},
		Action: runProfile,
	}
}

func runProfile(ctx context.Context, cmd *cli.Command) error {
	pid, err := pidArgument(cmd)
	if err != nil {
		return err
	}
	if !cmd.IsSet("o") {
		return badUsage(cmd, "give a file, as in -o wall.html")
	}
	opts := profiler.Options{Duration: cmd.Duration("duration"), NoProbe: cmd.Bool("no-ebpf"), App: appValue(cmd)}
	if opts.Duration == 0 {
		return badUsage(cmd, "give a -duration above zero")
	}

	var p *wall.Profile
	// An interrupt ends the profile, and not the writing of it.
	err = writeProfile(context.WithoutCancel(ctx), cmd, func() (*wall.Profile, error) {
		defer showProgress(os.Stderr, bar("Profiling", opts.Duration))()
		p, err = profiler.Take(ctx, pid, opts)
		if err != nil || cmd.Bool("idle") {
			return p, err
		}
		return p.WithoutIdle(), nil
	})
	if err != nil {
		return err
	}
	_, err = fmt.Fprint(stdout{}, p.Summary())
	return err
}

// writeProfile writes what take returns to the file of -o, in the format that its
// name asks for. take is not called for a name that will not do.
func writeProfile(ctx context.Context, cmd *cli.Command, take func() (*wall.Profile, error)) error {
	format, err := wall.FormatOf(cmd.String("o"))
	if err != nil {
		return badUsage(cmd, "-o "+err.Error())
	}
	if err := ensureConfigDir(); err != nil {
		return err
	}
	return writeOutput(ctx, cmd.String("o"), func(w io.Writer) error {
		p, err := take()
		if err != nil {
			return err
		}
		return format(p, w)
	})
}

// ensureConfigDir gives this process an empty home if it has none, as under systemd. pprof draws the
// flame graph, and insists on a place in which to look for saved views. No command that calls this starts a child.
func ensureConfigDir() error {
	if _, err := os.UserConfigDir(); err == nil {
		return nil
	}
	return errors.Join(os.Unsetenv("XDG_CONFIG_HOME"), os.Setenv("HOME", os.DevNull))
}
