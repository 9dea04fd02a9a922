package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"github.com/urfave/cli/v3"

	"github.com/vtdiag/vtdiag/internal/render/tracer"
	"github.com/vtdiag/vtdiag/internal/store/atomicfile"
	"github.com/vtdiag/vtdiag/internal/target"
	"github.com/vtdiag/vtdiag/internal/watch"
)

func runCommand() *cli.Command {
	return &cli.Command{
		Name:      "run",
		Usage:     "run a command, and report pins and deadlocks in it and its descendants on stderr",
		ArgsUsage: "-- COMMAND [ARGUMENT...]",
		Flags: append(append(traceFlags(), gateFlags()...),
			&cli.StringFlag{Name: "o", Usage: "write the trace to `FILE`"},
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
	verdict, err := newRunGate(cmd)
	if err != nil {
		return err
	}
	out, err := openTraceFile(cmd.String("o"))
	if err != nil {
		return err
	}
	defer out.close()

	// Signals are for the command, and the watch ends when that does, or at -duration. It outlasts
	// a failed output too, since the gate relies on it. Both do end the wait for a blocked output.
	watching, stopWatching := withDuration(context.WithoutCancel(ctx), cmd)
	defer stopWatching()
	ctx, cancel := withDuration(ctx, cmd)
	defer cancel()
	opts := watchOptions(cmd)
	opts.Thorough, opts.Census, opts.OnPin = true, true, verdict.Add

	var w watch.Watch
	var status int
	var errRun error
	errTrace := tracer.Trace(ctx, traceOptions(cmd, out, hasColor(out.File)), &w, func(context.Context) error {
		errRun = w.Run(watching, target.Command(child, out.begin, &status), opts)
		return errRun
	})
	switch {
	case errRun != nil && child.Process == nil:
		return fmt.Errorf("%w; check the command", errRun)
	case errors.Is(errTrace, tracer.ErrBlocked) && out.isStderr():
		return exitError{cmp.Or(status, exitFailed), nil} // A word about it would block too.
	case errors.Is(errTrace, syscall.EPIPE):
		errTrace = nil // The reader has had enough, which changes no verdict.
	}

	err = cmp.Or(verdict.writeAccepted(), errTrace, out.err)
	switch {
	case status != 0:
		return exitError{status, err}
	case err != nil:
		return err
	default:
		return verdict.check(w.Coverage())
	}
}

// A traceFile is where run writes its trace. It is opened before the command starts, so that an
// unwritable one stops that, but it is changed only once the command does run.
type traceFile struct {
	*os.File
	// isStream says that it is never to be emptied, and isNew that opening has created it.
	isStream, isNew bool
	hasBegun        bool
	// err says why it could not be emptied.
	err error
}

// openTraceFile opens the file called name, or takes stderr if name is empty.
func openTraceFile(name string) (*traceFile, error) {
	if name == "" {
		return &traceFile{File: os.Stderr, isStream: true}, nil
	}
	if atomicfile.IsStream(name) {
		file, err := atomicfile.OpenStream(name)
		return &traceFile{File: file, isStream: true}, atomicfile.Explain(name, err)
	}
	_, errMissing := os.Lstat(name)
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE, 0o600)
	return &traceFile{File: file, isNew: errors.Is(errMissing, os.ErrNotExist)}, atomicfile.Explain(name, err)
}

func (f *traceFile) isStderr() bool { return f.File == os.Stderr }

// begin empties the file, unless it is a stream.
func (f *traceFile) begin() {
	f.hasBegun = true
	if !f.isStream {
		f.err = atomicfile.Explain(f.Name(), f.Truncate(0))
	}
}

// close leaves no new file behind if the command has not run.
func (f *traceFile) close() {
	if f.isStderr() {
		return
	}
	_ = f.Close() // Every write has been checked.
	if f.isNew && !f.hasBegun {
		_ = os.Remove(f.Name()) // An empty file does no harm.
	}
}
