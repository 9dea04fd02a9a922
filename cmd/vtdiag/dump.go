package main

import (
	"context"
	"io"
	"os"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/vtdiag/vtdiag/agent"
	"github.com/vtdiag/vtdiag/dump"
)

func dumpCommand() *cli.Command {
	return &cli.Command{
		Name:      "dump",
		Usage:     "show the tasks that hold threads, and what they wait on",
		ArgsUsage: "PID",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "all", Usage: "list every task, not only the mounted ones"},
			formatFlag(),
			&cli.StringFlag{Name: "o", Usage: "write to `FILE`, whole or not at all"},
		},
		Action: runDump,
	}
}

func runDump(ctx context.Context, cmd *cli.Command) error {
	pid, err := pidArgument(cmd)
	if err != nil {
		return err
	}
	take := agent.Dump
	if cmd.Bool("all") {
		take = agent.DumpAll
	}
	return writeOutput(ctx, cmd.String("o"), func(w io.Writer) error {
		stop := showProgress(os.Stderr, func(elapsed time.Duration) string {
			return "Reading every task: " + elapsed.Round(time.Second).String() + " so far"
		})
		d, err := take(ctx, pid)
		switch stop(); {
		case err != nil:
			return err
		case wantsJSON(cmd):
			return d.WriteJSON(w)
		default:
			return d.WriteText(w, dump.TextOptions{Color: cmd.String("o") == "" && hasColor(os.Stdout)})
		}
	})
}
