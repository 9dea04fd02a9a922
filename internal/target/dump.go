package target

import (
	"context"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/diagnose"
)

// Dump opens process pid, and returns what [ReadDump] does.
func Dump(ctx context.Context, pid int, all bool) (d *dump.Dump, err error) {
	err = With(pid, func(program Program) error {
		d, err = ReadDump(ctx, program, all)
		return err
	})
	return d, err
}

// ReadDump takes one look at a program, and diagnoses it. The dump lists the
// mounted tasks, and the others too if all is set.
func ReadDump(ctx context.Context, program Program, all bool) (*dump.Dump, error) {
	d, err := program.Dump(ctx, all)
	if err != nil {
		return nil, err
	}
	diagnose.Snapshot(d)
	if !all {
		d.Unmounted = nil // A reader lists them unasked if a rule may need them.
	}
	return d, nil
}
