//go:build !(linux && (amd64 || arm64))

package profiler

import (
	"context"
	"errors"

	"github.com/vtdiag/vtdiag/internal/target"
	"github.com/vtdiag/vtdiag/internal/wall"
)

// sample is never called, since no program can be opened on this platform.
func sample(context.Context, target.Program, *wall.Profile, Options) error {
	return errors.ErrUnsupported
}
