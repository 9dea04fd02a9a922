//go:build linux

package jvm

import (
	"slices"
	"strings"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/jvm/hotspot"
)

// A roster gathers a million tasks into groups. To grow each group's slices as its tasks
// come would take twice the memory, so it lists them first, and makes the groups at the end.
type roster struct {
	size  int
	pages []*page
	looks []look
	// byTrace has the indexes of the looks with each stack.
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
	nameEnd, look int32
}

// A look is what the tasks of a group have in common.
type look struct {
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
	i, page := r.lookOf(m, container), r.pages[len(r.pages)-1]
	page.names.WriteString(m.name)
	page.tasks = append(page.tasks, listedTask{m.id, int32(page.names.Len()), i})
	r.looks[i].tasks++
	r.looks[i].hasNames = r.looks[i].hasNames || m.name != ""
}

func (r *roster) lookOf(m *member, container string) int32 {
	known := r.byTrace[m.trace]
	if i := slices.IndexFunc(known, func(i int32) bool {
		l := &r.looks[i]
		return l.state == m.state && l.container == container && l.note == m.note
	}); i >= 0 {
		return known[i]
	}
	if r.byTrace == nil {
		r.byTrace = map[*hotspot.Trace][]int32{}
	}
	i := int32(len(r.looks))
	r.looks = append(r.looks, look{trace: m.trace, state: m.state, container: container, note: m.note})
	r.byTrace[m.trace] = append(known, i)
	return i
}

// groups returns the tasks. It can be called once.
func (r *roster) groups() []dump.Group {
	groups := make([]dump.Group, len(r.looks))
	for i, l := range r.looks {
		g := &groups[i]
		g.Task, g.IDs = dump.Task{State: l.state, Container: l.container, StackNote: l.note}, make([]uint64, 0, l.tasks)
		if l.trace != nil {
			g.Task.Stack = l.trace.Stack
		}
		if l.hasNames {
			g.Identities = make([]dump.Identity, l.tasks)
		}
	}
	for i, page := range r.pages {
		names, nameStart := page.names.String(), int32(0)
		for _, task := range page.tasks {
			g := &groups[task.look]
			if task.nameEnd > nameStart {
				g.Identities[len(g.IDs)].Name = names[nameStart:task.nameEnd]
			}
			g.IDs, nameStart = append(g.IDs, task.id), task.nameEnd
		}
		r.pages[i] = nil
	}
	return groups
}
