package diagnose

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/render/printable"
)

// limiterDeadlock reports a task.Limiter of which every holder waits for another slot.
//
// The wait-for graph finds the same, and deadlocks among several limiters and locks too, but it needs two
// looks. This rule needs only one, since the limiter itself reports that it has stood still.
//
// A holder need not wait itself: a scope cannot end before the scopes within it do, also those
// of the tasks that it has spawned. So the rule walks outwards from each task that waits for
// a slot, and counts the scopes on the way that hold one. If those hold all, none can go on.
var limiterDeadlock = rule{kind: dump.LimiterDeadlock, find: findLimiterDeadlocks}

func findLimiterDeadlocks(p *pass) []dump.Finding {
	// Tasks are read one after another, so those of a busy limiter can seem to be deadlocked.
	if !p.LimiterStalled {
		return nil
	}
	// A watch lists every task only now and then. In between, the last verdict stands.
	if len(p.Unmounted) == 0 {
		return p.history.previous(dump.LimiterDeadlock)
	}

	graph, waiters := scopeGraph{}, map[dump.Limiter][]dump.Task{}
	for task := range p.All() {
		graph.add(task.Scopes)
		if task.Awaits != nil {
			waiters[*task.Awaits] = append(waiters[*task.Awaits], task)
		}
	}
	var findings []dump.Finding
	byID := func(a, b dump.Limiter) int { return cmp.Compare(a.ID, b.ID) }
	for _, limiter := range slices.SortedFunc(maps.Keys(waiters), byID) {
		slots, culprits := graph.stuckSlots(limiter, waiters[limiter])
		if slots >= max(limiter.Limit, 1) {
			findings = append(findings, describeDeadlock(limiter, culprits, len(waiters[limiter])))
		}
	}
	return findings
}

func describeDeadlock(limiter dump.Limiter, culprits []dump.Task, waiters int) dump.Finding {
	slices.SortFunc(culprits, func(a, b dump.Task) int { return cmp.Compare(a.ID, b.ID) })
	ids := make([]uint64, len(culprits))
	for i, task := range culprits {
		ids[i] = task.ID
	}
	example := culprits[0]
	site, _ := example.Site()
	var objects []string
	if example.Wait != nil && example.Wait.Object != "" {
		objects = []string{example.Wait.Object}
	}
	return dump.Finding{
		Severity: dump.Critical,
		Message: fmt.Sprintf(
			"Every holder of limiter %q (%s) waits for another of its slots, as %q does in %s; none can go on.",
			limiter.Name, printable.Count(limiter.Limit, "slot"), example.Name, site),
		Remedy: "Give the inner tasks a limiter of their own, or use TryGo and run the task with Do if it is refused.",
		Site:   site.Function, Culprits: ids, Affected: waiters - len(culprits), Objects: objects,
	}
}

// isOfDeadlockedLimiter reports whether the incident is about a limiter that [limiterDeadlock] reports.
func (in *incident) isOfDeadlockedLimiter(p *pass) bool {
	if in.lead() == nil || !isPool(in.lead()) {
		return false
	}
	return slices.ContainsFunc(findLimiterDeadlocks(p), func(f dump.Finding) bool {
		return slices.Contains(f.Objects, in.lead().object)
	})
}

// A scopeGraph has the scopes of all tasks, by id.
type scopeGraph map[uint64]scopeNode

type scopeNode struct {
	// outer is the scope that cannot end before this one does, or zero.
	outer uint64
	// holds is the id of the limiter of which it holds a slot, or zero.
	holds uint32
}

// add adds the scopes of one task, which come innermost first.
func (g scopeGraph) add(scopes []dump.Scope) {
	for i, scope := range scopes {
		node := scopeNode{holds: scope.Holds}
		if i+1 < len(scopes) {
			node.outer = scopes[i+1].ID
		} else if scope.Spawned {
			node.outer = scope.Parent
		}
		g[scope.ID] = node
	}
}

// stuckSlots counts the slots of a limiter whose holders cannot end before one of its waiters
// gets a slot. It also returns the waiters that are within such a holder.
func (g scopeGraph) stuckSlots(limiter dump.Limiter, waiters []dump.Task) (slots int, culprits []dump.Task) {
	// withinHolder has an entry for each scope that has been walked, so that none is counted
	// twice, and a cycle in corrupt memory ends the walk.
	withinHolder := map[uint64]bool{0: false}
	for _, task := range waiters {
		if len(task.Scopes) == 0 {
			continue
		}
		var path []uint64
		scope := task.Scopes[0].ID
		for {
			if _, walked := withinHolder[scope]; walked {
				break
			}
			withinHolder[scope] = false
			path = append(path, scope)
			scope = g[scope].outer
		}
		within := withinHolder[scope]
		for _, scope := range slices.Backward(path) {
			if g[scope].holds == limiter.ID {
				slots++
				within = true
			}
			withinHolder[scope] = within
		}
		if within {
			culprits = append(culprits, task)
		}
	}
	return slots, culprits
}
