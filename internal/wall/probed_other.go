//go:build !(linux && amd64)

package wall

import (
	"context"
	"errors"

	"github.com/vtdiag/vtdiag/internal/target"
)

func startProbe(context.Context, target.Program, *Profile) (method, error) {
	return nil, errors.ErrUnsupported
}
