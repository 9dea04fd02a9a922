package diagnose

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/render/printable"
)

// poolExhausted reports a pool whose slots do not come free while work waits, and blames their holders.
var poolExhausted = rule{kind: dump.PoolExhausted, find: findExhaustedPools}

func findExhaustedPools(p *pass) []dump.Finding {
	findings := p.report(dump.PoolExhausted, func(in *incident) dump.Finding { return describePool(p.Dump, in) })
	return append(findings, findSlowPools(p)...)
}

func describePool(d *dump.Dump, in *incident) dump.Finding {
	lead := in.lead()
	message := lead.occupancy() + ", and " + tasksWait(lead.waiting) + "."
	if in.isDeadlocked() {
		return in.finding(dump.Critical, message+" Every holder waits for another slot, so none can go on.", nestedRemedy)
	}

	var remedy string
	switch {
	case in.knot > 0:
		message += " Holders wait for another slot."
		remedy = nestedRemedy
	case in.root != nil:
		message += " " + in.describeRoots()
		remedy = rootRemedy(in.root.task, "a slot") + lead.resizeAdvice()
	case lead.hasRoom():
		remedy = "The pool has room: see why it cannot open a connection, or whether a waiter asks for more than is free."
	default:
		message += " No holder found."
		remedy = "Look for a path that takes a slot and does not give it back, such as rows that are never closed." +
			lead.resizeAdvice()
	}
	severity := in.severity(d)
	if severity == dump.Critical {
		severity = dump.Warning // A pool is there to make work wait, and its holders may be merely slow.
	}
	return in.finding(severity, message+howLongPool(d, in), remedy)
}

// describeRoots returns, for example, "4 holders are sleeping in main.f (a.go:7)."
func (in *incident) describeRoots() string {
	n := 0
	for _, root := range in.roots() {
		if root.site() == in.root.site() {
			n++
		}
	}
	if !isPool(in.queues[0]) {
		return "Holders wait for a task that is " + in.root.whereabouts() + "."
	}
	return printable.Count(n, "holder") + agree(n, " is ", " are ") + in.root.whereabouts() + "."
}

const nestedRemedy = "Give back one slot before asking for the next, or do the inner work with the one that is held. " +
	"A larger pool only puts this off."

func howLongPool(d *dump.Dump, in *incident) string {
	if !hasLiveLooks(d) || in.lead().age >= longWait {
		return howLong(d, in)
	}
	return " No slot came free in " + printable.Duration(d.Interval) + "."
}

// occupancy returns, for example, `All 4 slots of the HikariCP pool "orders" are taken`.
func (r *resource) occupancy() string {
	pool := cmp.Or(r.pool, &dump.Pool{})
	name := "a pool"
	switch {
	case pool.Name != "":
		name = fmt.Sprintf("the %s pool %q", pool.Kind, pool.Name)
	case pool.Kind != "":
		name = "a pool (" + pool.Kind + ")"
	}
	switch {
	case r.hasRoom():
		return fmt.Sprintf("Only %d of the %d slots of %s are taken", pool.InUse, pool.Size, name)
	case pool.Size == 1:
		return "The one slot of " + name + " is taken"
	case pool.Size > 1:
		return "All " + printable.Number(pool.Size) + " slots of " + name + " are taken"
	default:
		return "Every slot of " + name + " is taken"
	}
}

func (r *resource) hasRoom() bool { return r.pool != nil && r.pool.InUse < r.pool.Size }

// resizeAdvice returns a sentence with a space before it, or "" if it is unknown what sets the pool's size.
func (r *resource) resizeAdvice() string {
	if r.pool == nil || r.pool.Setting == "" {
		return ""
	}
	return " If the slots are all needed, raise " + r.pool.Setting + "."
}

// findSlowPools reports, as info, the pools that lose waiters while most of them wait on. That is how a batch
// looks that a pool paces, and also a pool whose slots have leaked and whose waiters time out.
func findSlowPools(p *pass) []dump.Finding {
	if !hasLiveLooks(p.Dump) {
		return nil
	}
	var findings []dump.Finding
	groups := p.Groups()
	for _, q := range withHolders(groups, slices.DeleteFunc(readQueues(p.Dump, groups), isNotSlowPool)) {
		if q.isStuck(p.Dump) || len(findings) == maxSitesReported {
			continue
		}
		q.holders = nil // They come and go.
		in := newIncident([]*cause{{queues: []*queue{q}}})
		finding := in.finding(dump.Info,
			fmt.Sprintf("%s, and %s of its %s have waited for at least %s. Others have got a slot, or given up.",
				q.occupancy(), printable.Number(q.lasting), printable.Count(q.waiting, "waiter"),
				printable.Duration(p.Interval)),
			"If callers time out, look for slots that are held long or never given back."+q.resizeAdvice())
		findings = append(findings, finding)
	}
	return findings
}

func isNotSlowPool(q *queue) bool {
	return !isPool(q) || !q.isAdvancing || q.lasting < criticalWaiters || 2*q.lasting <= q.waiting
}
