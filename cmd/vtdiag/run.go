package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"

	"github.com/urfave/cli/v3"

	"github.com/vtdiag/vtdiag/internal/render/printable"
	"github.com/vtdiag/vtdiag/internal/target"
)

func runCommand() *cli.Command {
	return &cli.Command{
		Name:      "run",
		Usage:     "run a command, and report its pins and its descendants' on stderr",
		ArgsUsage: "-- COMMAND [ARGUMENT...]",
		Flags: append(traceFlags(),
			&cli.StringFlag{Name: "o", Usage: "write the trace to `FILE`"},
			&cli.BoolFlag{Name: "fail-on-pin", Usage: "exit with status 1 if the command succeeds but has a pin"},
		),
		StopOnNthArg: new(1), // The flags after the command are its own.
		Action:       runRun,
	}
}

func runRun(ctx context.Context, cmd *cli.Command) error {
	if !cmd.Args().Present() {
		return badUsage(cmd, "give a command, as in: vtdiag run -- go test ./...")
	}
	child := exec.Command(cmd.Args().First(), cmd.Args().Tail()...)
	child.Stdin, child.Stdout, child.Stderr = os.Stdin, os.Stdout, os.Stderr

	out := os.Stderr
	if name := cmd.String("o"); name != "" {
		file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
		if err != nil {
			return fmt.Errorf("%w; choose a writable place", err)
		}
		defer file.Close()
		out = file
	}

	// Signals are for the command, and the trace ends when that does.
	status := 0
	pins, err := trace(context.WithoutCancel(ctx), cmd, out, hasColor(out), target.Command(child, &status))
	if err != nil && child.Process == nil {
		err = fmt.Errorf("%w; check the command", err)
	}
	switch {
	case status != 0:
		return exitError{status, err}
	case err == nil && pins > 0 && cmd.Bool("fail-on-pin"):
		return fmt.Errorf("-fail-on-pin: the command had %s; mend them, or -ignore those that are meant",
			printable.Count(pins, "pin"))
	default:
		return err
	}
}
