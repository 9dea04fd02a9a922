package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/urfave/cli/v3"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/top"
)

func topCommand() *cli.Command {
	return &cli.Command{
		Name:      "top",
		Usage:     "show a process's findings, carriers and pins live, on a terminal",
		ArgsUsage: "[PID]",
		Flags:     slices.DeleteFunc(watchFlags(), startsFlightRecording),
		Action:    runTop,
	}
}

// startsFlightRecording picks the flags that top lacks, since it shows none of the events that they add.
func startsFlightRecording(f cli.Flag) bool {
	return slices.Contains(f.Names(), "jfr") || slices.Contains(f.Names(), "lifecycle")
}

func runTop(ctx context.Context, cmd *cli.Command) error {
	opts := top.Options{Watching: watchOptions(cmd), Color: hasColor(os.Stdout)}
	opts.Watching.Census = true
	if cmd.Args().Present() {
		pid, err := pidArgument(cmd)
		if err != nil {
			return err
		}
		opts.PID = pid
	}
	if !isTerminal(os.Stdout) {
		return errors.New("top needs a terminal on stdout; vtdiag dump and vtdiag pins write plain text")
	}
	ending, err := top.Run(ctx, opts)
	if ending == nil || err != nil {
		return err
	}
	message := fmt.Sprintf("the program of process %d has ended", ending.PID)
	if len(ending.Findings) > 0 {
		message += "; its last findings:"
	}
	tell(message)
	for _, f := range ending.Findings {
		if _, err := io.WriteString(stdout{}, f.Text(dump.TextOptions{Color: opts.Color})); err != nil {
			return err
		}
	}
	return nil
}
