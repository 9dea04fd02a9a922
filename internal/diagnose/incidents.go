package diagnose

import (
	"cmp"
	"maps"
	"slices"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/render/printable"
)

// A healthy program may keep a task or two waiting for seconds, or for ever, as a standby does.
// These are the waiters from which a lock or pool that makes no progress is more than info.
const (
	warningWaiters  = 3
	criticalWaiters = 10
)

// An incident is what one finding reports: a cause, and the others that have their roots at the same line.
// So a task that holds ten locks is one incident, and so are a thousand accounts that deadlock alike.
// The locks whose holders are unknown are one incident too.
type incident struct {
	// cause is the one that affects the most tasks.
	*cause
	others []*cause
	kind   dump.FindingKind
	// root stands for the roots of cause: it is one of those at the commonest site. It is nil if there are none.
	root *holder
	// culprits are the roots of all causes, in order.
	culprits []uint64
	// total counts the tasks that all causes affect, and crowd the most that any one root does.
	total, crowd int
}

// findIncidents returns the incidents of a graph, the largest first.
func findIncidents(queues []*queue) []*incident {
	type likeness struct {
		isKnot, hasRoot bool
		site            events.Frame
	}
	var sets [][]*cause
	index := map[likeness]int{}
	for _, c := range findCauses(queues) {
		if c.kind() == "" {
			continue
		}
		key := likeness{isKnot: c.knot > 0}
		if root := c.typicalRoot(); root != nil {
			key.hasRoot, key.site = true, root.site()
		} else if c.kind() == dump.PoolExhausted {
			key.site = crowdsOf(c.queues[:1], nil)[0].site
		}
		if _, ok := index[key]; !ok {
			index[key] = len(sets)
			sets = append(sets, nil)
		}
		sets[index[key]] = append(sets[index[key]], c)
	}
	incidents := make([]*incident, len(sets))
	for i, causes := range sets {
		incidents[i] = newIncident(causes)
	}
	slices.SortStableFunc(incidents, func(a, b *incident) int { return cmp.Compare(b.total, a.total) })
	return incidents
}

func newIncident(causes []*cause) *incident {
	in := new(incident)
	affected := map[*cause]int{}
	behindRoot := map[uint64]int{}
	culprits := map[uint64]bool{}
	for _, c := range causes {
		affected[c] = c.affected()
		in.total += affected[c]
		in.crowd = max(in.crowd, affected[c])
		for _, root := range c.roots() {
			culprits[root.Task] = true
			behindRoot[root.Task] += affected[c]
			in.crowd = max(in.crowd, behindRoot[root.Task])
		}
	}
	slices.SortStableFunc(causes, func(a, b *cause) int {
		return cmp.Or(compareBools(b.kind() == dump.Deadlock, a.kind() == dump.Deadlock),
			compareBools(b.isDeadlocked(), a.isDeadlocked()), cmp.Compare(affected[b], affected[a]))
	})
	in.cause, in.others = causes[0], causes[1:]
	in.kind, in.root, in.culprits = in.cause.kind(), in.typicalRoot(), slices.Sorted(maps.Keys(culprits))
	return in
}

func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	default:
		return -1
	}
}

// typicalRoot returns a root at the site that has the most, or nil. Of equal sites it takes the first by name,
// so that cycles which are alike give one site whichever member comes first.
func (c *cause) typicalRoot() *holder {
	roots := c.roots()
	if len(roots) == 0 {
		return nil
	}
	counts := map[events.Frame]int{}
	for _, root := range roots {
		counts[root.site()]++
	}
	return new(slices.MinFunc(roots, func(a, b holder) int {
		x, y := a.site(), b.site()
		return cmp.Or(cmp.Compare(counts[y], counts[x]), cmp.Compare(x.Function, y.Function), cmp.Compare(x.Line, y.Line))
	}))
}

// site returns where the holder is now, or the zero frame if the dump does not list it.
func (h holder) site() events.Frame {
	if h.task == nil {
		return events.Frame{}
	}
	site, _ := h.task.Site()
	return site
}

// report returns what describe makes of the incidents of one kind that are reported.
func (p *pass) report(kind dump.FindingKind, describe func(*incident) dump.Finding) []dump.Finding {
	var findings []dump.Finding
	for _, in := range p.reported(kind) {
		findings = append(findings, describe(in))
	}
	return findings
}

// reported returns the largest incidents of one kind. It leaves out those that another rule reports.
func (p *pass) reported(kind dump.FindingKind) []*incident {
	var incidents []*incident
	for _, in := range p.incidents {
		if in.kind == kind && len(incidents) < maxSitesReported && p.isWorthReporting(in) {
			incidents = append(incidents, in)
		}
	}
	return incidents
}

func (p *pass) isWorthReporting(in *incident) bool {
	switch {
	case in.isOfDeadlockedLimiter(p):
		return false
	case in.isDeadlocked(), in.endlessness() != "":
		return true
	case !hasLiveLooks(p.Dump) && !in.hasLasted() && in.crowd < warningWaiters:
		return false // At any instant some task waits for a lock.
	case isStarved(p.Dump) || in.isBehindHogs(p.Dump):
		return !in.needsCarrier() // No virtual thread can run, so their locks stand still whoever holds them.
	default:
		return true
	}
}

// isBehindHogs reports whether tasks that compute keep every carrier, and none of them is the incident's culprit.
func (in *incident) isBehindHogs(d *dump.Dump) bool {
	isCulprit := func(id uint64) bool { return slices.Contains(in.culprits, id) }
	return d.CPU != nil && len(findHogs(d)) > 0 && !slices.ContainsFunc(d.CPU.Hogs, isCulprit)
}

// needsCarrier reports whether a root or a waiter of the incident is not a platform thread.
func (in *incident) needsCarrier() bool {
	if in.root != nil && in.root.task != nil && in.root.task.Kind == "" {
		return true
	}
	return slices.ContainsFunc(in.queues, func(q *queue) bool {
		return slices.ContainsFunc(q.waiters, func(g dump.Group) bool { return g.Task.Kind == "" })
	})
}

// hasLasted reports whether a waiter is known to have waited for a while.
func (in *incident) hasLasted() bool {
	return slices.ContainsFunc(in.queues, func(q *queue) bool { return q.lasting > 0 })
}

// hasLongWait reports whether the age of a wait shows that it has lasted.
func (in *incident) hasLongWait() bool {
	return slices.ContainsFunc(in.queues, func(q *queue) bool { return q.age >= longWait })
}

// severity returns that of an incident which is no cycle.
func (in *incident) severity(d *dump.Dump) dump.Severity {
	isEndless := in.endlessness() != ""
	switch {
	case isEndless && in.crowd < warningWaiters:
		return leakSeverity(in.total) // Many locks with a waiter each are a leak like any other.
	case !isEndless && !hasLiveLooks(d) && !in.hasLasted(), in.crowd < warningWaiters:
		return dump.Info
	case in.crowd < criticalWaiters:
		return dump.Warning
	case !isEndless && d.Series != nil && !in.hasLongWait():
		return dump.Warning // Workers that are back at a busy lock can look the same.
	default:
		return dump.Critical
	}
}

// finding returns the finding for an incident, with the words that differ by its kind.
func (in *incident) finding(severity dump.Severity, message, remedy string) dump.Finding {
	f := dump.Finding{
		Severity: severity, Message: message, Details: in.explain(), Remedy: remedy,
		Culprits: in.culprits, Affected: in.total,
	}
	if in.root != nil {
		f.Site = in.root.site().Function
	}
	f.Objects = slices.Sorted(maps.Keys(in.objects()))
	return f
}

// objects returns the set of the locks and pools that the incident's tasks wait for.
func (in *incident) objects() map[string]bool {
	objects := map[string]bool{}
	for _, q := range in.allQueues() {
		if q.kind.IsForHeld() {
			objects[q.object] = true
		}
	}
	return objects
}

// allQueues returns the queues of every cause.
func (in *incident) allQueues() []*queue {
	queues := slices.Clone(in.queues)
	for _, c := range in.others {
		queues = append(queues, c.queues...)
	}
	return queues
}

func (in *incident) isCulprit(task *dump.Task) bool {
	_, found := slices.BinarySearch(in.culprits, task.ID)
	return found
}

// tasksWait returns "1 task waits" or "100 tasks wait".
func tasksWait(n int) string { return printable.Count(n, "task") + " " + agree(n, "waits", "wait") }

// agree returns the form of a word for a subject of n.
func agree(n int, one, many string) string {
	if n == 1 {
		return one
	}
	return many
}
