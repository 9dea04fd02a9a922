// Package atomicfile writes a file that appears whole or not at all.
package atomicfile

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// A File is an output that takes its place on Commit. Only its owner may read
// it, since what vtdiag writes holds paths and labels.
type File struct {
	file *os.File // nil until it is needed
	name string   // as the user gave it
	// target is the path to rename file to, or "" if file is the target.
	target string
}

// Create prepares to write name. A symbolic link is followed. A device or pipe,
// such as /dev/stdout, cannot be replaced and is written directly.
func Create(name string) (*File, error) {
	f := &File{name: name}
	var err error
	if info, statErr := os.Stat(name); statErr == nil && !info.Mode().IsRegular() {
		f.file, err = os.OpenFile(name, os.O_WRONLY, 0)
	} else {
		resolved, _ := filepath.EvalSymlinks(name)
		f.target = cmp.Or(resolved, name)
		// This is only a trial. A file that waited for its content would stay behind after a kill.
		err = f.open()
		f.Discard()
	}
	if err != nil {
		return nil, f.explain(err)
	}
	return f, nil
}

func (f *File) open() (err error) {
	if f.file == nil {
		f.file, err = os.CreateTemp(filepath.Dir(f.target), ".vtdiag-*")
	}
	return err
}

func (f *File) Write(p []byte) (int, error) {
	if err := f.open(); err != nil {
		return 0, f.explain(err)
	}
	n, err := f.file.Write(p)
	return n, f.explain(err)
}

// Commit puts the file in its place.
func (f *File) Commit() error {
	if err := f.open(); err != nil {
		return f.explain(err)
	}
	if err := f.file.Close(); err != nil || f.target == "" {
		return f.explain(err)
	}
	return f.explain(os.Rename(f.file.Name(), f.target))
}

// Discard drops what was written. After a successful Commit it does nothing.
func (f *File) Discard() {
	if f.file == nil {
		return
	}
	_ = f.file.Close()
	if f.target != "" {
		_ = os.Remove(f.file.Name())
	}
	f.file = nil
}

// explain names the user's file in place of the temporary one.
func (f *File) explain(err error) error {
	if err == nil {
		return nil
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("cannot write %s: %w; choose a writable place with enough room", f.name, err)
}
