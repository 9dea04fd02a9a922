//go:build !(linux && (amd64 || arm64))

package wall

import (
	"context"
	"errors"

	"github.com/vtdiag/vtdiag/internal/target"
)

// take is never called, since no program can be opened on this platform.
func (*Profile) take(context.Context, target.Program, Options) error { return errors.ErrUnsupported }
