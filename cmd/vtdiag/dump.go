package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strconv"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/store/evidence"
	"github.com/vtdiag/vtdiag/internal/target"
	"github.com/vtdiag/vtdiag/internal/target/dumpfile"
	"github.com/vtdiag/vtdiag/internal/target/input"
)

func dumpCommand() *cli.Command {
	return &cli.Command{
		Name:      "dump",
		Usage:     "show the tasks that hold threads, and what they wait on",
		ArgsUsage: "PID | FILE | DIR | -",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "all", Usage: "list every task, not only the mounted ones"},
			appFlag(), ignoreFlag(), formatFlag(), outputFlag(), nthFlag("the largest"),
		},
		Action: runDump,
	}
}

func outputFlag() cli.Flag {
	return &cli.StringFlag{Name: "o", Usage: "write to `FILE`, whole or not at all"}
}

// nthFlag returns the flag -nth. otherwise names what the command takes without it.
func nthFlag(otherwise string) cli.Flag {
	usage := "of a file's dumps, show number `N` and not " + otherwise
	return &cli.Uint16Flag{Name: "nth", HideDefault: true, Usage: usage}
}

func runDump(ctx context.Context, cmd *cli.Command) error {
	opts := target.DumpOptions{All: cmd.Bool("all"), App: appValue(cmd), Ignore: ignoreValue(cmd)}
	take, err := dumpSource(cmd, opts, opts.Dump)
	if err != nil {
		return err
	}
	return writeDump(ctx, cmd, take, func() string { return "Reading tasks" }, (*dump.Dump).WriteText)
}

// A dumpTaker gets a dump. With an error it may return one too, of what came before the fault.
type dumpTaker func(context.Context) (*dump.Dump, error)

// writeDump takes a dump while a terminal shows the current step, and writes it as -format and -o say.
func writeDump(
	ctx context.Context, cmd *cli.Command, take dumpTaker, step func() string,
	writeText func(*dump.Dump, io.Writer, dump.TextOptions) error,
) error {
	// A damaged file gives a dump and an error. The dump is written first, and the error reported after it.
	var errTake error
	err := writeOutput(ctx, cmd.String("o"), func(w io.Writer) error {
		stop := showProgress(os.Stderr, func(elapsed time.Duration) string {
			return step() + ": " + elapsed.Round(time.Second).String() + " so far"
		})
		var d *dump.Dump
		d, errTake = take(ctx)
		stop()
		switch {
		case d == nil:
			return errTake
		case wantsJSON(cmd):
			return d.WriteJSON(w)
		default:
			return writeText(d, w, dump.TextOptions{Color: cmd.String("o") == "" && hasColor(os.Stdout)})
		}
	})
	return cmp.Or(err, errTake)
}

// dumpSource returns the way to get the dump that the argument names. A number is a pid, which live reads.
func dumpSource(
	cmd *cli.Command, opts target.DumpOptions, live func(ctx context.Context, pid int) (*dump.Dump, error),
) (dumpTaker, error) {
	name := cmd.Args().First()
	if cmd.NArg() != 1 {
		return nil, badUsage(cmd, "give one pid, which vtdiag ps lists, or one file")
	}
	if isPID(name) {
		pid, err := parsePID(cmd, name)
		return func(ctx context.Context) (*dump.Dump, error) { return live(ctx, pid) }, err
	}
	path, err := dumpPath(cmd, name)
	if err != nil {
		return nil, err
	}
	if err := refuseOverwrite(path, cmd.String("o")); err != nil {
		return nil, err
	}
	return func(ctx context.Context) (d *dump.Dump, err error) {
		err = input.Read(ctx, path, func(r io.Reader) (err error) {
			d, err = dumpfile.Read(r, int(cmd.Uint16("nth")))
			return err
		})
		if d != nil {
			opts.Apply(d)
		}
		if d != nil && path != name {
			d.Notes = append(d.Notes, "This is the newest dump in the folder: "+path)
		}
		return d, err
	}, nil
}

// isPID reports whether an argument is meant as a pid, as any number is.
func isPID(name string) bool {
	_, err := strconv.ParseFloat(name, 64)
	return err == nil
}

// dumpPath returns the file to read for an argument. That of a folder is its newest evidence.
func dumpPath(cmd *cli.Command, name string) (string, error) {
	if name == "-" {
		return name, nil
	}
	switch info, err := os.Stat(name); {
	case os.IsNotExist(err):
		return "", badUsage(cmd, fmt.Sprintf("%q is not a pid, which vtdiag ps lists, and no file", name))
	case err == nil && info.IsDir():
		return evidence.Newest(name)
	default:
		return name, nil // The read reports any other error.
	}
}
