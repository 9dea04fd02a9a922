package agent

import (
	"context"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/target"
)

// Dump returns the mounted tasks of process pid, which may be [os.Getpid]. Its
// cost depends on the number of threads, not of tasks. A dump of the own
// process leaves out the calling task.
func Dump(ctx context.Context, pid int) (*dump.Dump, error) {
	return target.DumpOptions{}.Dump(ctx, pid)
}

// DumpAll is like [Dump], but lists every task.
func DumpAll(ctx context.Context, pid int) (*dump.Dump, error) {
	return target.DumpOptions{All: true}.Dump(ctx, pid)
}

// Why says why process pid is stuck, as the command "vtdiag why" does. It looks at every task twice,
// a second apart, and so finds deadlocks, the holders of locks and pools, silent peers and a lack of CPU.
// [dump.Dump.WriteReport] words the result.
//
// For the own process it leaves out the calling task, and those of an [Agent].
func Why(ctx context.Context, pid int) (*dump.Dump, error) {
	return target.DumpOptions{}.Why(ctx, pid, nil)
}
