//go:build !windows

package atomicfile

import (
	"path/filepath"

	"github.com/google/renameio/v2"
)

// newTemporary creates a file with mode 0600 that is to replace path. It lies
// beside path, where renameio would prefer $TMPDIR, so that an unwritable folder fails now.
func newTemporary(path string) (*renameio.PendingFile, error) {
	return renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)))
}
