// Package atomicfile writes a file that appears whole or not at all.
package atomicfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Write gives the file called name what write writes, if that succeeds. It does
// not call write for a file that cannot be written. Only the file's owner may
// read it, since what vtdiag writes holds paths and labels.
//
// A symbolic link is followed. A device or pipe, such as /dev/stdout, cannot be
// replaced and is written directly.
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

// A draft is an output that has yet to take its place.
type draft struct {
	file *os.File // nil until it is needed
	name string   // as the user gave it
	// target is the path to rename file to, or "" if file is the target.
	target string
}

func newDraft(name string) (d *draft, err error) {
	d = &draft{name: name}
	if info, errStat := os.Stat(name); errStat == nil && !info.Mode().IsRegular() {
		d.file, err = os.OpenFile(name, os.O_WRONLY, 0)
		return d, err
	}
	resolved, _ := filepath.EvalSymlinks(name)
	d.target = cmp.Or(resolved, name)
	// This is only a trial. A file that waited for its content would stay behind after a kill.
	defer d.discard()
	return d, d.open()
}

func (d *draft) open() (err error) {
	if d.file == nil {
		d.file, err = os.CreateTemp(filepath.Dir(d.target), ".vtdiag-*")
	}
	return err
}

func (d *draft) Write(p []byte) (int, error) {
	if err := d.open(); err != nil {
		return 0, Explain(d.name, err)
	}
	n, err := d.file.Write(p)
	return n, Explain(d.name, err)
}

func (d *draft) commit() error {
	if err := d.open(); err != nil {
		return err
	}
	if err := d.file.Close(); err != nil || d.target == "" {
		return err
	}
	return os.Rename(d.file.Name(), d.target)
}

// discard drops what was written, unless that was committed.
func (d *draft) discard() {
	if d.file == nil {
		return
	}
	_ = d.file.Close()
	if d.target != "" {
		_ = os.Remove(d.file.Name())
	}
	d.file = nil
}
