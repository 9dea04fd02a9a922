// Command vtdiag says which tasks hold a process's threads, on what, and what
// to do about it.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/urfave/cli/v3"

	"github.com/vtdiag/vtdiag/internal/printable"
)

// Exit statuses.
const (
	exitFailed = 1
	exitUsage  = 2
)

func main() {
	// Handling SIGPIPE turns a closed stdout into an error like any other.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(ctx, stop) // a second signal kills
	if err := newApp().Run(ctx, os.Args); err != nil {
		os.Exit(report(err))
	}
}

func newApp() *cli.Command {
	app := &cli.Command{
		Name:     "vtdiag",
		Usage:    "find the tasks that hold a process's threads, without pausing it",
		Commands: []*cli.Command{demoCommand(), psCommand(), dumpCommand()},
		Action: func(_ context.Context, cmd *cli.Command) error {
			if cmd.Args().Present() {
				return badUsage(cmd, fmt.Sprintf("unknown command %q", cmd.Args().First()))
			}
			return badUsage(cmd, "no command given")
		},
		ExitErrHandler: func(context.Context, *cli.Command, error) {}, // main reports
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
	fmt.Fprintln(os.Stderr, "vtdiag:", printable.String(err.Error()))
	if _, ok := errors.AsType[usageError](err); ok {
		return exitUsage
	}
	return exitFailed
}

// A usageError is a mistake on the command line.
type usageError struct {
	command, problem string
}

func (e usageError) Error() string { return e.problem + "; see " + e.command + " -help" }

func badUsage(cmd *cli.Command, problem string) error { return usageError{cmd.FullName(), problem} }
