// Command vtdiag says which tasks hold a process's threads, on what, and what
// to do about it.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/urfave/cli/v3"
)

// Exit statuses.
const (
	exitFailed = 1
	exitUsage  = 2
)

func main() {
	// Handling SIGPIPE turns a closed stdout into an error like any other.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	// A signal that was ignored at the start, as under nohup, stays so.
	stopSignals := slices.DeleteFunc([]os.Signal{os.Interrupt, syscall.SIGHUP}, signal.Ignored)
	ctx, stop := signal.NotifyContext(context.Background(), append(stopSignals, syscall.SIGTERM)...)
	context.AfterFunc(ctx, stop) // A second signal then kills.
	if err := newApp().Run(ctx, os.Args); err != nil {
		os.Exit(report(err))
	}
}

func newApp() *cli.Command {
	app := &cli.Command{
		Name:    "vtdiag",
		Usage:   "find the tasks that hold a process's threads, and what they wait on",
		Version: version(),
		Commands: []*cli.Command{
			demoCommand(),
			psCommand(),
			dumpCommand(),
			pinsCommand(),
			topCommand(),
			runCommand(),
			serveCommand(),
			profileCommand(),
			recordCommand(),
			printCommand(),
			completionCommand(),
		},
		Action: func(_ context.Context, cmd *cli.Command) error {
			if cmd.Args().Present() {
				return badUsage(cmd, fmt.Sprintf("unknown command %q", cmd.Args().First()))
			}
			return badUsage(cmd, "no command given: start with demo, or with ps and dump")
		},
		ExitErrHandler: func(context.Context, *cli.Command, error) {}, // Function main reports errors.
	}
	for _, cmd := range append([]*cli.Command{app}, app.Commands...) {
		cmd.OnUsageError = func(_ context.Context, cmd *cli.Command, err error, _ bool) error {
			return badUsage(cmd, err.Error())
		}
	}
	return app
}

// report prints err as one line, and returns the exit status for it.
func report(err error) int {
	status := exitFailed
	if exit, ok := errors.AsType[exitError](err); ok {
		status, err = exit.status, exit.cause
	}
	if err != nil {
		tell(err.Error())
	}
	return status
}

// An exitError ends vtdiag with a status other than that of a failure.
type exitError struct {
	status int
	cause  error // nil if there is nothing to say
}

func (e exitError) Error() string { return fmt.Sprintf("exit status %d", e.status) }

// badUsage returns the error for a mistake on the command line.
func badUsage(cmd *cli.Command, problem string) error {
	return exitError{exitUsage, fmt.Errorf("%s; see %s -help", problem, cmd.FullName())}
}
