package diagnose

import (
	"fmt"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/render/printable"
)

// foreignThreads reports that C code has started most of a Go program's threads.
var foreignThreads = rule{kind: dump.ForeignThreads, find: findForeignThreads}

// minForeignThreads is above the small pool of threads that C libraries commonly keep.
const minForeignThreads = 16

func findForeignThreads(p *pass) []dump.Finding {
	foreign := p.Summary.Carriers[events.Foreign]
	if foreign < minForeignThreads || foreign*2 <= p.Summary.Threads {
		return nil
	}
	return []dump.Finding{{
		Severity: dump.Info, // A large pool may be intended. If it leaks, thread-growth says so.
		Message: fmt.Sprintf("C code started %s of the %s; no task holds them, and Go's limit does not count them.",
			printable.Number(foreign), printable.Count(p.Summary.Threads, "thread")),
		Remedy: fmt.Sprintf("Check the C libraries' thread pools, and that their handles are closed; "+
			"ps -T -p %d shows the threads' names.", p.Process.PID),
	}}
}
