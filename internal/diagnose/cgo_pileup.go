package diagnose

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/render/printable"
	"github.com/vtdiag/vtdiag/internal/render/tasktext"
)

// cgoPileup reports the sites at which far more tasks compute in C than there are cores. They are
// not pinned, but Go bounds only the threads that run Go code, so each of them has one of its own.
var cgoPileup = rule{kind: dump.CgoPileup, find: findCgoPileups}

const (
	// A pool is sized to the cores, or to twice as many. A small one is harmless on any machine.
	healthyTasksPerCore = 2
	pileupTasks         = 10
	pileupWarningTasks  = 32
)

// A pileup is the tasks that compute in C at one site.
type pileup struct {
	site events.Frame
	via  string
	ids  []uint64
}

func findCgoPileups(p *pass) []dump.Finding {
	cores := cmp.Or(p.Summary.Cores, p.Summary.Parallelism)
	var findings []dump.Finding
	for _, pile := range pileupsIn(p.Dump) {
		n := len(pile.ids)
		if n < pileupTasks || n <= healthyTasksPerCore*cores || len(findings) == maxSitesReported {
			break
		}
		severity := dump.Info
		if n >= pileupWarningTasks {
			severity = dump.Warning
		}
		findings = append(findings, dump.Finding{
			Severity: severity, Site: pile.site.Function, Culprits: pile.ids,
			Message: fmt.Sprintf("%s compute in C in %s and hold a thread each, but share %s.",
				printable.Count(n, "task"), tasktext.Site(pile.site, pile.via, events.Frame{}), printable.Count(cores, "core")),
			Remedy: "Let only about as many tasks as there are cores make this call at once, and check that it returns.",
		})
	}
	return findings
}

// pileupsIn groups the tasks that compute in C by the function of their site, the largest group first.
func pileupsIn(d *dump.Dump) []*pileup {
	var piles []*pileup
	byFunction := map[string]*pileup{}
	for i := range d.Tasks {
		task := &d.Tasks[i]
		if task.State != dump.RunningInC {
			continue
		}
		site, via := task.Site()
		pile := byFunction[site.Function]
		if pile == nil {
			pile = &pileup{site: site, via: via}
			piles, byFunction[site.Function] = append(piles, pile), pile
		}
		pile.ids = append(pile.ids, task.ID)
	}
	slices.SortStableFunc(piles, func(a, b *pileup) int { return cmp.Compare(len(b.ids), len(a.ids)) })
	return piles
}
