package target

import (
	"context"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/diagnose"
	"github.com/vtdiag/vtdiag/internal/snapshot"
)

// A leakFinder is a [Program] whose heap can show that a wait will never end.
type leakFinder interface {
	// FindLeaks sets the LeakSearch of d, the dump of the latest look, and the Leak of each of the suspects
	// that has one. A search that cannot be finished, as within limit, costs a note and is no error.
	FindLeaks(ctx context.Context, d *dump.Dump, suspects []dump.Group, limit time.Duration) error
}

// findLeaks marks the tasks of a look that have leaked, and takes about limit at most. It reads nothing if the
// runtime cannot tell, or if no task is a suspect. Call it once the holders of locks are known.
func findLeaks(ctx context.Context, program Program, look *snapshot.Look, limit time.Duration) error {
	finder, ok := program.(leakFinder)
	if !ok {
		return nil
	}
	return finder.FindLeaks(ctx, look.Dump, diagnose.LeakSuspects(look.Dump), limit)
}
