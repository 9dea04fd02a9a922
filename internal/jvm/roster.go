//go:build linux

package jvm

import (
	"slices"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/jvm/hotspot"
)

// A roster gathers a million tasks into groups. To grow each group's slices as its tasks
// come would take twice the memory, so it lists them first, and makes the groups at the end.
type roster struct {
	size  int
	pages [][]listedTask
	looks []look
	// byTrace has the indexes of the looks with each stack.
	byTrace map[*hotspot.Trace][]int32
}

const pageLength = 4096

type listedTask struct {
	id   uint64
	name string
	look int32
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
		r.pages = append(r.pages, make([]listedTask, 0, pageLength))
	}
	r.size++
	i, page := r.lookOf(m, container), &r.pages[len(r.pages)-1]
	*page = append(*page, listedTask{m.id, m.name, i})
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
		for _, task := range page {
			g := &groups[task.look]
			if task.name != "" {
				g.Identities[len(g.IDs)].Name = task.name
			}
			g.IDs = append(g.IDs, task.id)
		}
		r.pages[i] = nil
	}
	return groups
}
