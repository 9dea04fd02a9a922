//go:build linux

package golang

import (
	"cmp"
	"context"

	"github.com/vtdiag/vtdiag/dump"
)

// Explain adds to d, the dump of the latest look, the pools and the holders of locks that its tasks wait for.
func (p *Process) Explain(ctx context.Context, d *dump.Dump) error {
	defer p.traces.hold()()
	r, failures := p.newReader(), p.kernel.TrackFailures()
	err := r.findHolders(ctx, d)
	if err == nil {
		err = p.findPools(ctx, d)
	}
	return cmp.Or(p.kernel.Check(), err, r.err, failures.Err())
}
