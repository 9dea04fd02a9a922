// Command vtdiag says why a Go or JVM process is stuck, which tasks hold its
// threads, and what to do about it.
package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"syscall"

	"github.com/urfave/cli/v3"

	"github.com/vtdiag/vtdiag/internal/demo"
)

// Exit statuses.
const (
	exitFailed = 1
	exitUsage  = 2
	// exitClosedPipe is what a shell reports for a command that SIGPIPE has ended.
	exitClosedPipe = 128 + int(syscall.SIGPIPE)
)

func main() {
	// Handling SIGPIPE turns a closed stdout into an error, so that a command can end in order.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	// A signal that was ignored at the start, as under nohup, stays so.
	stopSignals := slices.DeleteFunc([]os.Signal{os.Interrupt, syscall.SIGHUP}, signal.Ignored)
	ctx, stop := signal.NotifyContext(context.Background(), append(stopSignals, syscall.SIGTERM)...)
	context.AfterFunc(ctx, stop) // A second signal then kills.
	if slices.Equal(os.Args[1:], demoServiceArgs) {
		// The service lives as long as its demo does, and the watchdog would be one of its pins.
		runtime.UnlockOSThread()
		os.Exit(report(demo.Misbehave()))
	}
	os.Exit(supervise(ctx, newApp(), os.Args))
}

func newApp() *cli.Command {
	app := &cli.Command{
		Name:    "vtdiag",
		Usage:   "say why a Go or Java process is stuck, and which tasks hold its threads",
		Version: version(),
		Commands: []*cli.Command{
			demoCommand(),
			psCommand(),
			whyCommand(),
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
			return badUsage(cmd, "no command given: start with demo, or with ps and why")
		},
		ExitErrHandler: func(context.Context, *cli.Command, error) {}, // Function report tells of errors.
	}
	for _, cmd := range append([]*cli.Command{app}, app.Commands...) {
		cmd.OnUsageError = func(_ context.Context, cmd *cli.Command, err error, _ bool) error {
			return badUsage(cmd, err.Error())
		}
	}
	return app
}

// report prints err, if there is one, as one line. It returns the exit status for it.
func report(err error) int {
	if err == nil {
		return 0
	}
	status := exitFailed
	if exit, ok := errors.AsType[exitError](err); ok {
		status, err = exit.status, exit.cause
	} else if isClosedPipe(err) {
		status = exitClosedPipe
	}
	if err != nil && !isClosedPipe(err) {
		tell(err.Error())
	}
	return status
}

// isClosedPipe reports whether err says that the output's reader has left, as head does once it
// has enough. A broken connection, such as that to a JVM, is a failure like any other.
func isClosedPipe(err error) bool {
	_, isConnection := errors.AsType[*net.OpError](err)
	return errors.Is(err, syscall.EPIPE) && !isConnection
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
