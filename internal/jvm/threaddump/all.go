package threaddump

import (
	"cmp"
	"strings"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/jvm/java"
	"github.com/vtdiag/vtdiag/internal/snapshot"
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
	// IsMounted picks the threads to keep whole. Of the others only groups are kept.
	IsMounted func(*Thread) bool

	PID     uint64
	Time    time.Time
	Version string
	Mounted map[uint64]Thread
	// Tasks counts the virtual threads.
	Tasks int
	// Check, if set, is called after each thread, and stops the reading of JSON by failing.
	Check func() error

	traces    traces
	groups    snapshot.Groups[groupKey]
	scopes    []*java.Scope
	maxID     uint64
	nameBytes int
}

// A groupKey is what the unmounted tasks of one group have in common.
type groupKey struct {
	trace *Trace
	state string
}

func (all *All) add(t Thread) {
	all.maxID = max(all.maxID, t.ID)
	if !t.Virtual && (t.State != "" || !looksVirtual(&t)) {
		return
	}
	all.Tasks++
	if all.IsMounted(&t) {
		if all.Mounted == nil {
			all.Mounted = map[uint64]Thread{}
		}
		all.Mounted[t.ID] = t
		return
	}
	group := all.groups.At(groupKey{t.Trace, t.State}, func() dump.Task {
		return dump.Task{State: stateOf(&t), Stack: t.Stack}
	})
	if t.Name == "" {
		group.Add(t.ID, nil)
	} else {
		all.nameBytes += len(t.Name)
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
	for i := range d.Tasks {
		d.Tasks[i].Name = all.Mounted[d.Tasks[i].ID].Name
	}
	d.Unmounted = all.groups.AppendTo(d.Unmounted)
	java.AddScopes(d, all.scopes, all.maxID+1)
	d.Summary.Tasks = all.Tasks
}

// Distinct returns the size of the text of the stacks and names that all holds.
func (all *All) Distinct() int { return all.traces.TotalBytes() + all.nameBytes }
