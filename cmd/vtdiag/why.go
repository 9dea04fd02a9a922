package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"sync/atomic"

	"github.com/urfave/cli/v3"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/target"
	"github.com/vtdiag/vtdiag/internal/target/dumpfile"
	"github.com/vtdiag/vtdiag/internal/target/input"
)

func whyCommand() *cli.Command {
	return &cli.Command{
		Name:      "why",
		Usage:     "say why a process is stuck: a deadlock, a lock's holder, a pool, a peer or the CPU",
		ArgsUsage: "PID | FILE... | DIR | -",
		Flags:     []cli.Flag{appFlag(), ignoreFlag(), formatFlag(), outputFlag(), nthFlag("all of them")},
		Action:    runWhy,
	}
}

func runWhy(ctx context.Context, cmd *cli.Command) error {
	var step atomic.Pointer[string]
	step.Store(new("Reading tasks"))
	opts := target.DumpOptions{All: true, App: appValue(cmd), Ignore: ignoreValue(cmd)}
	take, err := whySource(cmd, opts, func(next string) { step.Store(&next) })
	if err != nil {
		return err
	}
	return writeDump(ctx, cmd, take, func() string { return *step.Load() }, (*dump.Dump).WriteReport)
}

// whySource is like [dumpSource], but compares the dumps of one or more files unless -nth picks one.
func whySource(cmd *cli.Command, opts target.DumpOptions, progress func(step string)) (dumpTaker, error) {
	names := cmd.Args().Slice()
	isSingle := func(name string) bool { return isPID(name) || isFolder(name) || cmd.Uint16("nth") > 0 }
	switch hasSingle := slices.ContainsFunc(names, isSingle); {
	case len(names) == 0, len(names) == 1 && hasSingle:
		return dumpSource(cmd, opts, func(ctx context.Context, pid int) (*dump.Dump, error) {
			return opts.Why(ctx, pid, progress)
		})
	case hasSingle:
		return nil, badUsage(cmd, "give one pid, one folder, or one file with -nth; only files are compared, and whole")
	case len(names) > dumpfile.MaxSeries:
		return nil, badUsage(cmd, fmt.Sprintf("give at most %d files", dumpfile.MaxSeries))
	}
	for i, name := range names {
		if _, err := dumpPath(cmd, name); err != nil {
			return nil, err
		}
		if err := refuseOverwrite(name, cmd.String("o")); err != nil {
			return nil, err
		}
		if slices.ContainsFunc(names[:i], func(other string) bool { return isSameFile(name, other) }) {
			return nil, badUsage(cmd, fmt.Sprintf("%q is given twice, so every task would seem to stand still", name))
		}
	}
	return func(ctx context.Context) (*dump.Dump, error) { return readSeries(ctx, names, opts) }, nil
}

func isFolder(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.IsDir() && name != "-"
}

func isSameFile(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return a == b || (errFirst == nil && errSecond == nil && os.SameFile(first, second))
}

// readSeries compares the dumps of some files. If there is only one file, and that is damaged,
// it returns what came before the fault as well as the error.
func readSeries(ctx context.Context, names []string, opts target.DumpOptions) (*dump.Dump, error) {
	series := dumpfile.Series{Prepare: opts.App.Dump}
	var errRead error
	for _, name := range names {
		label := name
		if name == "-" {
			label = "stdin"
		}
		errRead = input.Read(ctx, name, func(r io.Reader) error { return series.Read(label, r) })
		if errRead != nil && len(names) > 1 {
			return nil, errRead
		}
	}
	d, err := series.Dump()
	if d != nil {
		opts.Apply(d)
	}
	return d, cmp.Or(errRead, err)
}
