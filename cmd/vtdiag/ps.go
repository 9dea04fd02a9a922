package main

import (
	"context"
	"fmt"
	"os"
	"text/tabwriter"

	"github.com/urfave/cli/v3"

	"github.com/vtdiag/vtdiag/internal/render/printable"
	"github.com/vtdiag/vtdiag/internal/render/tasktext"
	"github.com/vtdiag/vtdiag/internal/target"
)

func psCommand() *cli.Command {
	return &cli.Command{Name: "ps", Usage: "list the Go and Java processes, and say which cannot be read", Action: runPS}
}

func runPS(_ context.Context, cmd *cli.Command) error {
	if err := noArguments(cmd); err != nil {
		return err
	}
	census, err := new(target.Survey).Take()
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(stdout{}, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "PID\tRUNTIME\tVERSION\tTHREADS\tCOMMAND")
	for _, p := range census.Readable {
		fmt.Fprintf(table, "%d\t%s\t%s\t%d\t%.200s\n", p.PID, p.Runtime,
			printable.String(p.RuntimeVersion), p.Threads, printable.String(tasktext.Command(p.Main, p.Command)))
	}
	for _, p := range census.Unreadable {
		fmt.Fprintf(table, "%d\t-\t-\t%d\t%.200s (cannot be read: %s)\n", p.PID, p.Threads,
			printable.String(tasktext.Command(p.Main, p.Command)), printable.String(p.Err.Error()))
	}
	if err := table.Flush(); err != nil {
		return err
	}
	if census.Denied > 0 {
		fmt.Fprintf(os.Stderr, "No permission to look at %d more; use sudo to see all.\n", census.Denied)
	}
	if len(census.Hung) > 0 {
		fmt.Fprintf(os.Stderr,
			"Processes %v could not be read in time; their files may be on a file system that hangs.\n", census.Hung)
	}
	return nil
}
