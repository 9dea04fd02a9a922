package target

import (
	"context"

	"github.com/vtdiag/vtdiag/dump"
)

// Dump opens process pid and dumps it.
func Dump(ctx context.Context, pid int, all bool) (d *dump.Dump, err error) {
	err = With(pid, func(p Program) error {
		d, err = p.Dump(ctx, all)
		return err
	})
	return d, err
}
