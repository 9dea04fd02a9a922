package main

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/urfave/cli/v3"

	"github.com/vtdiag/vtdiag/agent"
	"github.com/vtdiag/vtdiag/internal/render/tracer"
	"github.com/vtdiag/vtdiag/internal/target"
	"github.com/vtdiag/vtdiag/internal/watch"
)

func pinsCommand() *cli.Command {
	return &cli.Command{
		Name:      "pins",
		Usage:     "report a process's pins while they happen",
		ArgsUsage: "PID",
		Flags:     traceFlags(),
		Action:    runPins,
	}
}

func runPins(ctx context.Context, cmd *cli.Command) error {
	pid, err := pidArgument(cmd)
	if err != nil {
		return err
	}
	return tracePID(ctx, cmd, pid)
}

func tracePID(ctx context.Context, cmd *cli.Command, pid int) error {
	ctx, cancel := withDuration(ctx, cmd)
	defer cancel()
	var w watch.Watch
	return tracer.Trace(ctx, traceOptions(cmd, stdout{}, hasColor(os.Stdout)), &w, func(ctx context.Context) error {
		return w.Run(ctx, target.Process(pid), watchOptions(cmd))
	})
}

// traceOptions reads the flags of [traceFlags], for a trace on out.
func traceOptions(cmd *cli.Command, out io.Writer, color bool) tracer.Options {
	return tracer.Options{
		Output: out, Aside: os.Stderr, JSON: wantsJSON(cmd), Color: color && !wantsJSON(cmd),
		Full: agent.TraceMode(cmd.String("trace-pinned")) == agent.TraceFull,
	}
}

func traceFlags() []cli.Flag {
	return append(watchFlags(),
		&cli.StringFlag{
			Name: "trace-pinned", Value: string(agent.TraceShort),
			Usage: "`MODE` short prints a line for each site, full adds the stack",
			Validator: func(mode string) error {
				if mode := agent.TraceMode(mode); mode != agent.TraceShort && mode != agent.TraceFull {
					return errors.New("use short or full")
				}
				return nil
			},
		},
		durationFlag(0, "stop watching after this long"),
		formatFlag(),
	)
}

func watchFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{
			Name: "threshold", Value: watch.DefaultThreshold.String(), Usage: "report a pin at this `AGE`",
			Validator: func(text string) error {
				_, err := watch.ParseThreshold(text)
				return err
			},
		},
		ignoreFlag(),
		appFlag(),
		&cli.BoolFlag{Name: "jfr", Usage: "attach to a JVM and start a flight recording, for its failed submits"},
		&cli.BoolFlag{
			Name: "lifecycle", Usage: "like -jfr, with each task's start and end; triples the cost of a spawn",
		},
	}
}

// watchOptions reads the flags of [watchFlags], which have been validated.
// A command without them gets the defaults.
func watchOptions(cmd *cli.Command) watch.Options {
	threshold, _ := watch.ParseThreshold(cmd.String("threshold"))
	return watch.Options{
		Threshold: threshold,
		Ignore:    ignoreValue(cmd),
		App:       appValue(cmd),
		JFR:       cmd.Bool("jfr") || cmd.Bool("lifecycle"),
		Lifecycle: cmd.Bool("lifecycle"),
	}
}
