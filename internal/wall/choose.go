//go:build linux && (amd64 || arm64)

package wall

import (
	"context"
	"fmt"

	"github.com/vtdiag/vtdiag/internal/goproc"
	"github.com/vtdiag/vtdiag/internal/jvm"
	"github.com/vtdiag/vtdiag/internal/target"
)

// choose starts the best method for program, and notes in p which that is.
func choose(ctx context.Context, program target.Program, p *Profile, opts Options) (method, rate) {
	why := "as asked"
	switch program := program.(type) {
	case *jvm.Process:
		return newGauged(ctx, program, p), gaugedRate
	case *goproc.Process:
		if opts.NoProbe {
			break
		}
		m, err := startProbe(ctx, program, p)
		if err == nil {
			return m, probeRate
		}
		why = fmt.Sprint("since the eBPF probe did not load: ", err)
	}
	p.Notes = append(p.Notes, "Made from snapshots, "+why+".", snapshotsLack)
	return &snapshots{ctx: ctx, program: program, profile: p}, snapshotRate
}
