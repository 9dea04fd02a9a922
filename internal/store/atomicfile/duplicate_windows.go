package atomicfile

import (
	"errors"
	"os"
)

// duplicate fails, since no path names a descriptor on Windows.
func duplicate(int, string) (*os.File, error) { return nil, errors.ErrUnsupported }
