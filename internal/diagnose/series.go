package diagnose

// This file has what the rules make of a series of saved dumps. See [dump.Series].

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/render/printable"
)

// minSeriesGain is the least growth of a site that is named. It must also be a tenth of the site's first count.
const minSeriesGain = 10

// hasLiveLooks reports whether a reader has seen which tasks did not run between two looks.
func hasLiveLooks(d *dump.Dump) bool { return d.Interval > 0 && d.Series == nil }

// queuesOfSeries returns the graph of the last dump of a series, without the queues that are only busy.
// What that dump proves by itself stands: a deadlock, or a wait that has lasted for minutes.
func queuesOfSeries(d *dump.Dump) []*queue {
	counts := func(wait *dump.Wait) bool { return d.FromRuntime || wait.Unchanged }
	queues := link(queuesWithHolders(d), counts)
	isDeadlocked := map[*queue]bool{}
	for _, c := range findCauses(queues) {
		if c.isDeadlocked() {
			for _, q := range c.queues {
				isDeadlocked[q] = true
			}
		}
	}
	return link(slices.DeleteFunc(queues, func(q *queue) bool {
		// The waiters of a monitor cannot time out, so one that has left has got it.
		mayBeStuck := !q.isAdvancing || (q.kind != dump.WaitMonitor && q.isStuck(d))
		return !mayBeStuck && !isDeadlocked[q] && q.age < longWait
	}), counts)
}

// howLongInSeries is [howLong] for a series.
func howLongInSeries(d *dump.Dump, lead *resource) string {
	switch {
	case d.Series.Anonymous:
		return " The dumps have no ids, so they cannot tell whether it is only busy."
	case lead.isAdvancing:
		return " Waiters leave, but its holder is at one place " + d.Looks() + "."
	case lead.lasting == 0:
		return " It was not so in the first dump, so it is only busy, or has hung since."
	default:
		return fmt.Sprintf(" The same %s at the same place %s, and none has left.", tasksWait(lead.lasting), d.Looks())
	}
}

// findGrowthInSeries reports the sites that gain tasks from each dump to the next. That is only info,
// since so few counts cannot tell a leak from a ramp-up or a burst.
func findGrowthInSeries(d *dump.Dump) []dump.Finding {
	var findings []dump.Finding
	for _, growth := range d.Series.Growth {
		if growth.Gain() < minSeriesGain || 10*growth.Gain() < growth.Counts[0] || len(findings) == maxSitesReported {
			continue
		}
		var counts []string
		for _, n := range growth.Counts {
			counts = append(counts, printable.Number(n))
		}
		finding := dump.Finding{
			Severity: dump.Info, Site: growth.Site.Function, Affected: growth.Counts[len(counts)-1],
			Message: fmt.Sprintf("Tasks in %s have grown %s: %s.", growth.Site, d.Looks(), strings.Join(counts, " → ")),
			Remedy: "A few dumps cannot tell a leak from a rise in load. " +
				"See whether the count falls again, or watch the process with vtdiag top.",
		}
		if !d.Series.Anonymous && growth.Counts[0] > 0 {
			finding.Details = []string{fmt.Sprintf("of the %s in the first dump, %s %s still there",
				counts[0], printable.Number(growth.Stayed), agree(growth.Stayed, "is", "are"))}
		}
		findings = append(findings, finding)
	}
	return findings
}
