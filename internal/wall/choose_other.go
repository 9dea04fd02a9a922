//go:build !(linux && (amd64 || arm64))

package wall

import (
	"context"

	"github.com/vtdiag/vtdiag/internal/target"
)

func choose(ctx context.Context, program target.Program, p *Profile, _ Options) (method, rate) {
	return &snapshots{ctx: ctx, program: program, profile: p}, snapshotRate
}
