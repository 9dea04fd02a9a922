package target

import (
	"slices"

	"github.com/vtdiag/vtdiag/internal/proc"
)

// isStopped reports whether a signal or a debugger has stopped every thread of process pid.
// It is false for a process that cannot be read, which the next look reports.
func isStopped(pid int) bool {
	k, err := proc.Open(pid)
	if err != nil {
		return false
	}
	defer k.Close()
	threads := k.TIDs()
	canRun := func(tid int) bool { return k.ThreadState(tid) != proc.Stopped }
	return len(threads) > 0 && !slices.ContainsFunc(threads, canRun)
}
