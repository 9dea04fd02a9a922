//go:build linux && (amd64 || arm64)

package wall

import (
	"context"
	"fmt"

	"github.com/vtdiag/vtdiag/internal/golang"
	"github.com/vtdiag/vtdiag/internal/jvm"
	"github.com/vtdiag/vtdiag/internal/target"
)

// take profiles program by the best method, and notes in p which that is.
func (p *Profile) take(ctx context.Context, program target.Program, opts Options) error {
	why := "as asked"
	switch program := program.(type) {
	case *jvm.Process:
		return p.takeGauged(ctx, program, opts.Duration)
	case *golang.Process:
		if opts.NoProbe {
			break
		}
		m, err := startProbe(ctx, program, p)
		if err == nil {
			return p.run(ctx, m, probeRate, opts.Duration)
		}
		why = fmt.Sprint("since the eBPF probe did not load: ", err)
	}
	p.Notes = append(p.Notes, "Made from snapshots, "+why+".", snapshotsLack)
	return p.run(ctx, &snapshots{ctx: ctx, program: program, profile: p}, snapshotRate, opts.Duration)
}
