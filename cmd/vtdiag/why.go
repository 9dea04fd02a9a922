package main

import (
	"context"
	"sync/atomic"

	"github.com/urfave/cli/v3"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/target"
)

func whyCommand() *cli.Command {
	return &cli.Command{
		Name:      "why",
		Usage:     "say why a process is stuck: a deadlock, a lock's holder, a pool, a peer or the CPU",
		ArgsUsage: dumpArguments,
		Flags:     []cli.Flag{appFlag(), ignoreFlag(), formatFlag(), outputFlag(), nthFlag()},
		Action:    runWhy,
	}
}

func runWhy(ctx context.Context, cmd *cli.Command) error {
	var step atomic.Pointer[string]
	step.Store(new("Reading tasks"))
	opts := target.DumpOptions{All: true, App: appValue(cmd), Ignore: ignoreValue(cmd)}
	take, err := dumpSource(cmd, opts, func(ctx context.Context, pid int) (*dump.Dump, error) {
		return opts.Why(ctx, pid, func(next string) { step.Store(&next) })
	})
	if err != nil {
		return err
	}
	return writeDump(ctx, cmd, take, func() string { return *step.Load() }, (*dump.Dump).WriteReport)
}
