package snapshot

import (
	"slices"

	"github.com/vtdiag/vtdiag/dump"
)

// Groups gathers unmounted tasks into the groups of a dump. K is the form in which a reader
// has what the tasks of one group share. The zero value is empty.
type Groups[K comparable] struct {
	byKey   map[K]*Group
	inOrder []*Group
}

// At returns the group for key. If there is none it calls common for what its tasks share.
func (gs *Groups[K]) At(key K, common func() dump.Task) *Group {
	if group := gs.byKey[key]; group != nil {
		return group
	}
	if gs.byKey == nil {
		gs.byKey = map[K]*Group{}
	}
	group := &Group{Task: common()}
	group.Task.ID, group.Task.Identity = 0, dump.Identity{}
	gs.byKey[key] = group
	gs.inOrder = append(gs.inOrder, group)
	return group
}

// Has reports whether there is a group for key.
func (gs *Groups[K]) Has(key K) bool { return gs.byKey[key] != nil }

// Len returns the number of groups.
func (gs *Groups[K]) Len() int { return len(gs.inOrder) }

// AppendTo appends the groups to list, in the order in which they were made.
func (gs *Groups[K]) AppendTo(list []dump.Group) []dump.Group {
	for _, group := range gs.inOrder {
		list = append(list, dump.Group(*group))
	}
	return list
}

// A Group is a [dump.Group] that is being built.
type Group dump.Group

// Grow makes room for n more tasks, which are to be added with objects or without.
func (g *Group) Grow(n int, withObjects bool) {
	g.IDs = slices.Grow(g.IDs, n)
	if withObjects {
		g.Objects = slices.Grow(g.Objects, n)
	}
}

// appendDoubling appends to a list that may get a million elements. Append alone would copy each five times.
func appendDoubling(list []uint64, element uint64) []uint64 {
	if len(list) == cap(list) {
		list = slices.Grow(list, len(list))
	}
	return append(list, element)
}

// Add adds a task. identity is nil if it has none. A group has no identities until a task has one.
func (g *Group) Add(id uint64, identity *dump.Identity) {
	g.IDs = appendDoubling(g.IDs, id)
	if identity == nil && g.Identities == nil {
		return
	}
	g.Identities = append(g.Identities, make([]dump.Identity, len(g.IDs)-len(g.Identities))...)
	if identity != nil {
		g.Identities[len(g.IDs)-1] = *identity
	}
}

// AddWithObject adds a task that waits for the object at an address. See [dump.Group.Objects].
// Either all tasks of a group are added with an object, or none is.
func (g *Group) AddWithObject(id uint64, identity *dump.Identity, object uint64) {
	g.Add(id, identity)
	g.Objects = appendDoubling(g.Objects, object)
}

// Finish fills in what follows from the tasks that d lists: their counts, and the version of
// the format. A reader calls it last.
func Finish(d *dump.Dump) {
	d.Version = dump.Version
	d.Summary.Mounted, d.Summary.Pinned = len(d.Tasks), 0
	for i := range d.Tasks {
		if d.Tasks[i].Pin != nil {
			d.Summary.Pinned++
		}
	}
	if d.Summary.Tasks == 0 {
		return // The reader could not count all tasks, and those listed may be only a part.
	}
	listed := len(d.Tasks)
	for i := range d.Unmounted {
		if d.Unmounted[i].Task.Kind == "" { // The count leaves out platform threads.
			listed += len(d.Unmounted[i].IDs)
		}
	}
	// The count and the list are of different moments.
	d.Summary.Tasks = max(d.Summary.Tasks, listed)
}
