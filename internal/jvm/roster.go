//go:build linux

package jvm

import (
	"strings"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/jvm/hotspot"
)

// A roster gathers a million tasks into groups. To grow each group's slices as its tasks
// come would take twice the memory, so it lists them first, and makes the groups at the end.
type roster struct {
	pages []*page
	plans []groupPlan
	// byKey has the index of each plan. lastByTrace spares most look-ups in it, whose keys are long.
	byKey       map[groupKey]int32
	lastByTrace map[*hotspot.Trace]int32
}

const pageLength = 4096

// A page lists some tasks. Their names are joined, to spare a million small strings.
type page struct {
	tasks []listedTask
	names strings.Builder
	// tokens is nil, or has for each task what it waits for, unless its group says that.
	tokens []token
}

type listedTask struct {
	id uint64
	// nameEnd is where its name ends in the page's names.
	nameEnd int32
	// plan is the index of its group.
	plan int32
}

// A groupKey is what the tasks of one group have in common.
type groupKey struct {
	trace                  *hotspot.Trace
	kind                   dump.TaskKind
	state, container, note string
	wait                   listedWait
}

// A groupPlan says how much room the tasks of one group need.
type groupPlan struct {
	groupKey
	tasks               int
	hasNames, hasTokens bool
}

func (r *roster) add(id uint64, name string, key groupKey) {
	if len(r.pages) == 0 || len(r.pages[len(r.pages)-1].tasks) == pageLength {
		r.addPage()
	}
	page := r.pages[len(r.pages)-1]
	var own token
	if !key.wait.groupsByObject() {
		own, key.wait.token = key.wait.token, 0
	}
	if own != 0 {
		if page.tokens == nil {
			page.tokens = make([]token, pageLength)
		}
		page.tokens[len(page.tasks)] = own
	}
	i := r.planFor(&key)
	page.names.WriteString(name)
	page.tasks = append(page.tasks, listedTask{id, int32(page.names.Len()), i})
	plan := &r.plans[i]
	plan.tasks++
	plan.hasNames, plan.hasTokens = plan.hasNames || name != "", plan.hasTokens || own != 0
}

// addPage expects about as many bytes of names as the last page has.
func (r *roster) addPage() {
	next := &page{tasks: make([]listedTask, 0, pageLength)}
	if len(r.pages) > 0 {
		size := r.pages[len(r.pages)-1].names.Len()
		next.names.Grow(size + size/32)
	}
	r.pages = append(r.pages, next)
}

// planFor returns the index of the group that a task belongs in, and plans one if there is none.
func (r *roster) planFor(key *groupKey) int32 {
	if i, ok := r.lastByTrace[key.trace]; ok && r.plans[i].groupKey == *key {
		return i
	}
	if r.byKey == nil {
		r.byKey, r.lastByTrace = map[groupKey]int32{}, map[*hotspot.Trace]int32{}
	}
	i, ok := r.byKey[*key]
	if !ok {
		i = int32(len(r.plans))
		r.plans, r.byKey[*key] = append(r.plans, groupPlan{groupKey: *key}), i
	}
	r.lastByTrace[key.trace] = i
	return i
}

// groups returns the tasks, given the name for each token. It can be called once.
func (r *roster) groups(nameOf func(token) uint64) []dump.Group {
	// The tokens of several plans may have turned out to be of one lock.
	var named roster
	groupOfPlan := make([]int32, len(r.plans))
	for i, plan := range r.plans {
		plan.wait.token = token(nameOf(plan.wait.token))
		groupOfPlan[i] = named.planFor(&plan.groupKey)
		sum := &named.plans[groupOfPlan[i]]
		sum.tasks += plan.tasks
		sum.hasNames, sum.hasTokens = sum.hasNames || plan.hasNames, sum.hasTokens || plan.hasTokens
	}
	groups := make([]dump.Group, len(named.plans))
	for i := range named.plans {
		groups[i] = named.plans[i].emptyGroup()
	}
	for i, page := range r.pages {
		names, nameStart := page.names.String(), int32(0)
		for j, task := range page.tasks {
			g := &groups[groupOfPlan[task.plan]]
			if task.nameEnd > nameStart {
				g.Identities[len(g.IDs)].Name = names[nameStart:task.nameEnd]
			}
			g.IDs, nameStart = append(g.IDs, task.id), task.nameEnd
			var object uint64
			if g.Objects != nil && page.tokens != nil {
				object = nameOf(page.tokens[j])
			}
			if object != 0 {
				g.Objects = append(g.Objects, object)
			} else {
				g.Objects = nil // A group names the objects of all its tasks, or of none.
			}
		}
		r.pages[i] = nil
	}
	return groups
}

// emptyGroup returns a group with room for the tasks. The plan's token must be a name by now.
func (p *groupPlan) emptyGroup() dump.Group {
	g := dump.Group{IDs: make([]uint64, 0, p.tasks), Task: dump.Task{
		Kind: p.kind, State: p.state, Container: p.container, StackNote: p.note, Wait: p.wait.wait(uint64(p.wait.token)),
	}}
	if p.trace != nil {
		g.Task.Stack = p.trace.Stack
	}
	if p.hasNames {
		g.Identities = make([]dump.Identity, p.tasks)
	}
	if p.hasTokens {
		g.Objects = make([]uint64, 0, p.tasks)
	}
	return g
}
