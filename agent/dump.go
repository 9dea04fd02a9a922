package agent

import (
	"context"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/target"
)

// Dump returns the mounted tasks of process pid, which may be [os.Getpid]. Its
// cost depends on the number of threads, not of tasks. A dump of the own
// process leaves out the calling task.
func Dump(ctx context.Context, pid int) (*dump.Dump, error) { return target.DumpOptions{}.Dump(ctx, pid) }

// DumpAll is like [Dump], but lists every task.
func DumpAll(ctx context.Context, pid int) (*dump.Dump, error) {
	return target.DumpOptions{All: true}.Dump(ctx, pid)
}
