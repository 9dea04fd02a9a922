package main

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/urfave/cli/v3"

	"github.com/vtdiag/vtdiag/agent"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/pin"
	"github.com/vtdiag/vtdiag/internal/target"
	"github.com/vtdiag/vtdiag/internal/tracer"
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
	_, err := trace(ctx, cmd, stdout{}, hasColor(os.Stdout), func(ctx context.Context, opts pin.Options) error {
		ctx, cancel := withDuration(ctx, cmd)
		defer cancel()
		return target.Watch(ctx, pid, opts)
	})
	return err
}

// trace shows on w the pins that watch finds, as the flags of [traceFlags] ask.
func trace(ctx context.Context, cmd *cli.Command, w io.Writer, color bool, watch func(context.Context, pin.Options) error) (pins int, err error) {
	full := agent.TraceMode(cmd.String("trace-pinned")) == agent.TraceFull
	output := tracer.Options{Output: w, Aside: os.Stderr, Full: full, JSON: wantsJSON(cmd), Color: color && !wantsJSON(cmd)}
	return tracer.Trace(ctx, output, trackingOptions(cmd), watch)
}

func traceFlags() []cli.Flag {
	return append(trackingFlags(),
		&cli.StringFlag{
			Name: "trace-pinned", Value: string(agent.TraceShort), Usage: "`MODE` short prints a line for each site, full adds the stack",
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

func trackingFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{
			Name: "threshold", Value: pin.DefaultThreshold.String(), Usage: "report a pin at this `AGE`",
			Validator: func(text string) error {
				_, err := pin.ParseThreshold(text)
				return err
			},
		},
		&cli.StringFlag{Name: "ignore", Usage: "leave out pins whose blocker or stack matches `REGEXP`", Validator: checkRegexp},
		&cli.BoolFlag{Name: "jfr", Usage: "attach to a JVM and start a flight recording, for its failed submits"},
		&cli.BoolFlag{Name: "lifecycle", Usage: "like -jfr, with each task's start and end; triples the cost of a spawn"},
	}
}

// trackingOptions reads the flags of [trackingFlags], which have been validated.
// A command without them gets the defaults.
func trackingOptions(cmd *cli.Command) pin.Options {
	threshold, _ := pin.ParseThreshold(cmd.String("threshold"))
	return pin.Options{
		Threshold: threshold,
		Ignore:    regexpValue(cmd, "ignore"),
		JFR:       cmd.Bool("jfr") || cmd.Bool("lifecycle"),
		Lifecycle: cmd.Bool("lifecycle"),
		Stream:    new(events.Stream),
	}
}
