package atomicfile

import (
	"errors"
	"os"
	"path/filepath"
)

// A temporary stands in for renameio's file, which Windows lacks because it does not promise an atomic rename.
type temporary struct {
	*os.File
	path string
}

// newTemporary creates a file that is to replace path.
func newTemporary(path string) (temporary, error) {
	file, err := os.CreateTemp(filepath.Dir(path), ".vtdiag-*")
	return temporary{file, path}, err
}

func (t temporary) CloseAtomicallyReplace() error {
	if err := errors.Join(t.Sync(), t.Close()); err != nil {
		return err
	}
	return os.Rename(t.Name(), t.path)
}

func (t temporary) Cleanup() error { return errors.Join(t.Close(), os.Remove(t.Name())) }
