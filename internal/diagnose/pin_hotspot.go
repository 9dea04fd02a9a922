package diagnose

import (
	"fmt"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/render/printable"
)

// pinHotspot reports the sites at which many tasks are pinned at once.
var pinHotspot = rule{kind: dump.PinHotspot, find: findHotspots}

const (
	// A few pins at one site are a design, such as a reader of stdin or a small pool.
	hotspotTasks = 10
	// Some dozens may be one too, such as a task for each child process.
	hotspotWarningTasks = 100
)

func findHotspots(p *pass) []dump.Finding {
	var findings []dump.Finding
	for _, tasks := range p.pinSites {
		if len(tasks) < hotspotTasks || len(findings) == maxSitesReported {
			break
		}
		severity := dump.Info
		if len(tasks) >= hotspotWarningTasks || holdsHalfOfWhatIsScarce(tasks, &p.Summary) {
			severity = dump.Warning
		}
		findings = append(findings, tasks.blame(severity, fmt.Sprintf(
			"%s are pinned (%s) in %s and hold a thread each%s.",
			printable.Count(len(tasks), "task"), tasks.pin().Reason, placeOf(tasks.pin()), tasks.blockedClause())))
	}
	return findings
}

// holdsHalfOfWhatIsScarce reports whether tasks hold half of a bounded set of carriers, or half of
// the threads that the process may have.
func holdsHalfOfWhatIsScarce(tasks pinnedTasks, summary *dump.Summary) bool {
	return (summary.MaxCarriers > 0 && len(tasks.onScheduler())*2 >= summary.MaxCarriers) ||
		(summary.Limit.Max > 0 && len(tasks)*2 >= summary.Limit.Max)
}
