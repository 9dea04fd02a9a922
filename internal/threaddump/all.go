package threaddump

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/java"
)

// A Thread is an entry of Thread.dump_to_file. Before JDK 25 it has only an id,
// a name and a stack.
type Thread struct {
	ID          uint64
	Name, State string
	Virtual     bool
	// Carrier is the id of the platform thread that it is mounted on, or zero.
	Carrier uint64
	// Waits names the object that it waits for.
	Waits string
	*Trace
}

// All gathers the virtual threads of Thread.dump_to_file.
type All struct {
	// IsMounted picks the threads to keep whole. Of the others only groups are
	// kept, and not even those if MountedOnly is set.
	IsMounted   func(*Thread) bool
	MountedOnly bool

	PID     uint64
	Time    time.Time
	Version string
	Mounted map[uint64]Thread
	// Tasks counts the virtual threads.
	Tasks int
	// Check, if set, is called after each thread, and stops the reading of JSON by failing.
	Check func() error

	traces traces
	groups []*dump.Group
	byLook map[look]*dump.Group
	scopes []container
	maxID  uint64
	names  int
}

type look struct {
	trace *Trace
	state string
}

// A container is a StructuredTaskScope.
type container struct {
	name, parent string
	owner        uint64
	members      []uint64
}

func (all *All) add(t Thread) {
	all.maxID = max(all.maxID, t.ID)
	if !t.Virtual && (t.State != "" || !looksVirtual(&t)) {
		return
	}
	if all.Tasks++; all.byLook == nil {
		all.byLook, all.Mounted = map[look]*dump.Group{}, map[uint64]Thread{}
	}
	if all.IsMounted(&t) {
		all.Mounted[t.ID] = t
		return
	} else if all.MountedOnly {
		return
	}
	key := look{t.Trace, t.State}
	group := all.byLook[key]
	if group == nil {
		group = &dump.Group{Task: dump.Task{State: stateOf(&t), Stack: t.Stack}}
		all.byLook[key], all.groups = group, append(all.groups, group)
	}
	if t.Name == "" {
		group.Add(t.ID, nil)
	} else {
		all.names += len(t.Name)
		group.Add(t.ID, &dump.Identity{Name: t.Name})
	}
}

// looksVirtual is for JDK 21's JSON, which does not say. A very deep stack lacks
// its first frame, and only a virtual thread has no name by default.
func looksVirtual(t *Thread) bool {
	return t.Name == "" || isParked(t.Stack) || java.ParksOnCarrier(t.Stack) ||
		(len(t.Stack) > 0 && t.Stack[len(t.Stack)-1].Function == "java.lang.VirtualThread.run")
}

func isParked(stack events.Stack) bool {
	return len(stack) > 0 && strings.HasPrefix(stack[0].Function, "java.lang.VirtualThread.park")
}

func stateOf(t *Thread) string {
	if t.State == "" && isParked(t.Stack) {
		return "parked"
	}
	return cmp.Or(t.State, "unknown")
}

// Complete adds the unmounted tasks to d, and the names and scopes of all.
func (all *All) Complete(d *dump.Dump) {
	scopes := all.scopesByThread()
	identify := func(id uint64, identity *dump.Identity) {
		if own := scopes[id]; own != nil {
			own[len(own)-1].Name = cmp.Or(identity.Name, "virtual thread")
			identity.Scopes = own
		}
	}
	for i := range d.Tasks {
		task := &d.Tasks[i]
		task.Name = all.Mounted[task.ID].Name
		identify(task.ID, &task.Identity)
	}
	for _, g := range all.groups {
		if g.Identities == nil && slices.ContainsFunc(g.IDs, func(id uint64) bool { return scopes[id] != nil }) {
			g.Identities = make([]dump.Identity, len(g.IDs))
		}
		for i := range g.Identities {
			identify(g.IDs[i], &g.Identities[i])
		}
		d.Unmounted = append(d.Unmounted, *g)
	}
	d.Summary.Tasks = all.Tasks
}

// scopesByThread returns the scopes that each thread owns, innermost first, and
// then the thread itself. A scope gets a number above those of the threads.
func (all *All) scopesByThread() map[uint64][]dump.Scope {
	const name = "StructuredTaskScope"
	scopes, index := map[uint64][]dump.Scope{}, map[string]int{}
	for i, c := range all.scopes { // a parent comes before its children
		index[c.name] = i
		scope := dump.Scope{ID: all.maxID + 1 + uint64(i), Name: name, Parent: c.owner, Group: true}
		if parent, ok := index[c.parent]; ok && parent != i && all.scopes[parent].owner == c.owner {
			scope.Parent = all.maxID + 1 + uint64(parent)
		}
		if scopes[c.owner] == nil {
			scopes[c.owner] = []dump.Scope{{ID: c.owner}}
		}
		scopes[c.owner] = slices.Insert(scopes[c.owner], 0, scope)
		for _, id := range c.members {
			scopes[id] = []dump.Scope{{ID: id, Parent: scope.ID, ParentName: name, Spawned: true}}
		}
	}
	return scopes
}

// Distinct returns the size of the text of the stacks and names that all holds.
func (all *All) Distinct() int { return all.traces.total + all.names }
