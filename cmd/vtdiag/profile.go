package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/urfave/cli/v3"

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
	format, err := wall.FormatOf(cmd.String("o"))
	if err != nil {
		return badUsage(cmd, "-o "+err.Error())
	}
	opts := wall.Options{Duration: cmd.Duration("duration"), NoProbe: cmd.Bool("no-ebpf")}
	if opts.Duration == 0 {
		return badUsage(cmd, "give a -duration above zero")
	}

	var p *wall.Profile
	// An interrupt ends the profile, and not the writing of it.
	err = writeOutput(context.WithoutCancel(ctx), cmd.String("o"), func(w io.Writer) error {
		stop := showProgress(os.Stderr, bar("Profiling", opts.Duration))
		p, err = wall.Take(ctx, pid, opts)
		switch stop(); {
		case err != nil:
			return err
		case cmd.Bool("idle"):
			return format(p, w)
		default:
			return format(p.WithoutIdle(), w)
		}
	})
	if err == nil {
		_, err = fmt.Fprint(stdout{}, p.Summary())
	}
	return err
}
