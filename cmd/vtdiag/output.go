package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/term"

	"github.com/vtdiag/vtdiag/internal/render/printable"
	"github.com/vtdiag/vtdiag/internal/store/atomicfile"
)

// writeOutput calls write with the file called name, or with stdout if name is
// empty. The file is opened first, so that no work is spent on an unwritable
// one, and it appears only if write succeeds.
func writeOutput(ctx context.Context, name string, write func(io.Writer) error) error {
	if name == "" {
		return write(interruptible{ctx, stdout{}})
	}
	return atomicfile.Write(name, func(w io.Writer) error { return write(interruptible{ctx, w}) })
}

// stdout is standard output, with errors that name a remedy.
type stdout struct{}

func (stdout) Write(p []byte) (int, error) {
	n, err := os.Stdout.Write(p)
	if err != nil {
		err = fmt.Errorf("cannot write to stdout: %w; check the pipe or the disk behind it", errors.Unwrap(err))
	}
	return n, err
}

// An interruptible is a writer that fails once its context is done.
type interruptible struct {
	ctx context.Context
	w   io.Writer
}

func (i interruptible) Write(p []byte) (int, error) {
	if err := context.Cause(i.ctx); err != nil {
		return 0, err
	}
	return i.w.Write(p)
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb" }

func hasColor(f *os.File) bool { return isTerminal(f) && os.Getenv("NO_COLOR") == "" }

// tell writes a line on stderr.
func tell(text string) { fmt.Fprintln(os.Stderr, "vtdiag:", printable.String(text)) }
