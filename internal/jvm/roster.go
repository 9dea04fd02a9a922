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
	size  int
	pages []*page
	plans []groupPlan
	// byTrace has the indexes of the groups with each stack.
	byTrace map[*hotspot.Trace][]int32
}

const pageLength = 4096

// A page lists some tasks. Their names are joined, to spare a million small strings.
type page struct {
	tasks []listedTask
	names strings.Builder
}

type listedTask struct {
	id uint64
	// nameEnd is where its name ends in the page's names.
	nameEnd int32
	// plan is the index of its group.
	plan int32
}

// A groupPlan is what the tasks of one group have in common, and how much room they need.
type groupPlan struct {
	trace                  *hotspot.Trace
	state, container, note string

	tasks    int
	hasNames bool
}

func (r *roster) add(m *member, container string) {
	if r.size%pageLength == 0 {
		r.pages = append(r.pages, &page{tasks: make([]listedTask, 0, pageLength)})
	}
	r.size++
	i, page := r.planFor(m, container), r.pages[len(r.pages)-1]
	page.names.WriteString(m.name)
	page.tasks = append(page.tasks, listedTask{m.id, int32(page.names.Len()), i})
	r.plans[i].tasks++
	r.plans[i].hasNames = r.plans[i].hasNames || m.name != ""
}

// planFor returns the index of the group that a task belongs in, and plans one if there is none.
func (r *roster) planFor(m *member, container string) int32 {
	known := r.byTrace[m.trace]
	for _, i := range known {
		if plan := &r.plans[i]; plan.state == m.state && plan.container == container && plan.note == m.note {
			return i
		}
	}
	if r.byTrace == nil {
		r.byTrace = map[*hotspot.Trace][]int32{}
	}
	i := int32(len(r.plans))
	r.plans = append(r.plans, groupPlan{trace: m.trace, state: m.state, container: container, note: m.note})
	r.byTrace[m.trace] = append(known, i)
	return i
}

// groups returns the tasks. It can be called once.
func (r *roster) groups() []dump.Group {
	groups := make([]dump.Group, len(r.plans))
	for i, plan := range r.plans {
		g := &groups[i]
		g.Task = dump.Task{State: plan.state, Container: plan.container, StackNote: plan.note}
		g.IDs = make([]uint64, 0, plan.tasks)
		if plan.trace != nil {
			g.Task.Stack = plan.trace.Stack
		}
		if plan.hasNames {
			g.Identities = make([]dump.Identity, plan.tasks)
		}
	}
	for i, page := range r.pages {
		names, nameStart := page.names.String(), int32(0)
		for _, task := range page.tasks {
			g := &groups[task.plan]
			if task.nameEnd > nameStart {
				g.Identities[len(g.IDs)].Name = names[nameStart:task.nameEnd]
			}
			g.IDs, nameStart = append(g.IDs, task.id), task.nameEnd
		}
		r.pages[i] = nil
	}
	return groups
}
