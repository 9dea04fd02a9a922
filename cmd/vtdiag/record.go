package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/urfave/cli/v3"

	"github.com/vtdiag/vtdiag/internal/render/printable"
	"github.com/vtdiag/vtdiag/internal/store/atomicfile"
	"github.com/vtdiag/vtdiag/internal/store/recording"
	"github.com/vtdiag/vtdiag/internal/target"
	"github.com/vtdiag/vtdiag/internal/watch"
)

const megabyte = 1e6

func recordCommand() *cli.Command {
	return &cli.Command{
		Name:      "record",
		Usage:     "keep a process's events in a flight recording",
		ArgsUsage: "PID",
		Flags: append(watchFlags(),
			durationFlag(0, "stop after this long"),
			&cli.StringFlag{Name: "o", Usage: "write to `FILE`.jfr"},
			&cli.BoolFlag{Name: "overwrite", Usage: "replace the file if it exists"},
			&cli.Uint32Flag{
				Name: "max-size", Value: recording.DefaultMaxSize / megabyte,
				Usage: "drop the oldest events to stay within this many `MB`",
			},
			&cli.DurationFlag{Name: "max-age", HideDefault: true, Usage: "drop events at this `AGE`"},
		),
		Action: runRecord,
	}
}

func runRecord(ctx context.Context, cmd *cli.Command) error {
	pid, err := pidArgument(cmd)
	switch {
	case err != nil:
		return err
	case cmd.String("o") == "":
		return badUsage(cmd, "give a file, as in -o pins.jfr")
	case cmd.Uint32("max-size") == 0 || cmd.Duration("max-age") < 0:
		return badUsage(cmd, "give a -max-size and a -max-age above zero")
	}
	// The pid is checked first, so that a wrong one does not overwrite a recording.
	if err := target.Check(pid); err != nil {
		return err
	}

	ctx, cancel := withDuration(ctx, cmd)
	defer cancel()
	var w watch.Watch
	stopListening := w.Listen(watch.Listener{Note: tell})
	defer stopListening()
	var errWrite error
	r, err := recording.Start(recording.Options{
		File:      cmd.String("o"),
		Overwrite: cmd.Bool("overwrite"),
		MaxSize:   int64(cmd.Uint32("max-size")) * megabyte,
		MaxAge:    cmd.Duration("max-age"),
		Failed: func(err error) {
			errWrite = cmp.Or(errWrite, err)
			cancel()
		},
	}, &w)
	if errors.Is(err, fs.ErrExist) && !cmd.Bool("overwrite") {
		return fmt.Errorf("%s exists; choose another name, or give -overwrite", cmd.String("o"))
	}
	if err != nil {
		return err
	}
	errWatch := w.Run(ctx, target.Process(pid), watchOptions(cmd))
	events := r.Stop()
	if err := cmp.Or(errWatch, errWrite); err != nil {
		return err
	}
	if atomicfile.IsStream(cmd.String("o")) { // It may be stdout, where a word would spoil the recording.
		return nil
	}
	_, err = fmt.Fprintf(stdout{}, "Recorded %s; vtdiag print %s -summary ranks the sites.\n",
		printable.Count(events, "event"), printable.String(cmd.String("o")))
	return err
}
