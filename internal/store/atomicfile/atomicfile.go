// Package atomicfile writes a file that appears whole or not at all, even if the machine crashes.
package atomicfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Write gives the file called name what write writes, if that succeeds. It does
// not call write for a file that cannot be written. Only the file's owner may
// read it, since what vtdiag writes holds paths and labels.
//
// A symbolic link is followed. A stream (see [IsStream]) cannot be replaced, and is appended to.
func Write(name string, write func(io.Writer) error) error {
	d, err := newDraft(name)
	if err != nil {
		return Explain(name, err)
	}
	defer d.discard()
	if err := write(d); err != nil {
		return err
	}
	return Explain(name, d.commit())
}

// Check says why [Write] would refuse name, and leaves nothing behind.
func Check(name string) error {
	d, err := newDraft(name)
	d.discard()
	return Explain(name, err)
}

// Explain words a failure to write name, whatever temporary file err is about.
func Explain(name string, err error) error {
	if err == nil {
		return nil
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("cannot write %s: %w; choose a writable place with enough room", name, err)
}

// An output is an open file that has yet to be committed.
type output interface {
	io.Writer
	Name() string
	// CloseAtomicallyReplace syncs the file, and gives it its name.
	CloseAtomicallyReplace() error
	// Cleanup drops what was written, unless that was committed.
	Cleanup() error
}

// A stream is an output that is written in place.
type stream struct{ *os.File }

func (s stream) CloseAtomicallyReplace() error { return s.Close() }
func (s stream) Cleanup() error                { return s.Close() }

// A draft creates its temporary file at the first write. A file that waited
// for its content, as through a long profile, would stay behind after a kill.
type draft struct {
	name string // as the user gave it
	path string // with symbolic links resolved
	out  output // nil until it is needed
}

// newDraft fails if name cannot be written. The draft must be discarded even then.
func newDraft(name string) (*draft, error) {
	d := &draft{name: name}
	if IsStream(name) {
		file, err := OpenStream(name)
		if err == nil {
			d.out = stream{file}
		}
		return d, err
	}
	if info, err := os.Stat(name); err == nil && info.IsDir() {
		return d, syscall.EISDIR
	}
	resolved, _ := filepath.EvalSymlinks(name) // It fails for a new file.
	d.path = cmp.Or(resolved, name)
	// This file is only a trial.
	defer d.discard()
	return d, d.open()
}

func (d *draft) open() error {
	if d.out != nil {
		return nil
	}
	out, err := newTemporary(d.path)
	if err != nil {
		return err
	}
	d.out = out
	temporaries.Store(out.Name(), true)
	return nil
}

func (d *draft) Write(p []byte) (int, error) {
	if err := d.open(); err != nil {
		return 0, Explain(d.name, err)
	}
	n, err := d.out.Write(p)
	return n, Explain(d.name, err)
}

func (d *draft) commit() error {
	if err := d.open(); err != nil {
		return err
	}
	return d.out.CloseAtomicallyReplace()
}

// discard drops what was written, unless that was committed.
func (d *draft) discard() {
	if d.out != nil {
		_ = d.out.Cleanup() // The caller has a better error to report, or none.
		temporaries.Delete(d.out.Name())
		d.out = nil
	}
}
