package main

import (
	"cmp"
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

// refuseOverwrite fails if writing to output would change the file that input names. An input
// of "-" is stdin, and an empty output is stdout. Files are compared, and not their names.
func refuseOverwrite(input, output string) error {
	from, errFrom := os.Stat(input)
	if input == "-" {
		from, errFrom = os.Stdin.Stat()
	}
	to, errTo := os.Stat(output)
	if output == "" {
		to, errTo = os.Stdout.Stat()
	}
	// A terminal or a socket may well be both. A missing file is for the read or the write to report.
	if errFrom == nil && errTo == nil && from.Mode().IsRegular() && os.SameFile(from, to) {
		return fmt.Errorf("%s is also the input, and is left as it is; write to another file", cmp.Or(output, "stdout"))
	}
	return nil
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
