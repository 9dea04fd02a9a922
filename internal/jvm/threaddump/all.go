package threaddump

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/jvm/java"
	"github.com/vtdiag/vtdiag/internal/snapshot"
)

// A Thread is an entry of a dump. In Thread.dump_to_file before JDK 25 it has only an id,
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

	// cpuTime is zero unless the dump gives it.
	cpuTime time.Duration
	awaited awaited
	held    []hold
}

// All gathers the threads of a dump.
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
	locks     lockTable
	scopes    []*java.Scope
	maxID     uint64
	nameBytes int
	// platformThreads counts those that are listed.
	platformThreads int
}

// A groupKey is what the unmounted tasks of one group have in common.
type groupKey struct {
	trace *Trace
	state string
	kind  dump.TaskKind
	wait  wait
}

// add adds an entry of Thread.dump_to_file.
func (all *All) add(t Thread) {
	all.maxID = max(all.maxID, t.ID)
	if !t.Virtual && (t.State != "" || !looksVirtual(&t)) {
		if !looksLikeCarrier(&t) {
			all.addPlatform(&t)
		}
		return
	}
	all.Tasks++
	all.locks.add(&t)
	if !all.IsMounted(&t) {
		all.addToGroup(&t, "")
		return
	}
	if all.Mounted == nil {
		all.Mounted = map[uint64]Thread{}
	}
	t.held = nil
	all.nameBytes += len(t.Name) + len(t.Waits)
	all.Mounted[t.ID] = t
}

// addPlatform adds a platform thread that is no carrier, if it runs Java code.
func (all *All) addPlatform(t *Thread) {
	if len(t.Stack) > 0 {
		all.platformThreads++
		all.locks.add(t)
		all.addToGroup(t, dump.PlatformThread)
	}
}

func (all *All) addToGroup(t *Thread, kind dump.TaskKind) {
	key := groupKey{t.Trace, t.State, kind, t.wait()}
	if key.wait.object != "" && all.groups.Len() >= maxLocks && !all.groups.Has(key) {
		key.wait.object, all.locks.isPartial = "", true
	}
	group := all.groups.At(key, func() dump.Task {
		all.nameBytes += len(key.state) + len(key.wait.object) + len(key.wait.detail)
		return dump.Task{Kind: kind, State: stateOf(t), Stack: t.Stack, Wait: key.wait.expand()}
	})
	if t.Name == "" {
		group.Add(t.ID, nil)
	} else {
		all.nameBytes += len(t.Name)
		group.Add(t.ID, &dump.Identity{Name: t.Name, CPUTime: t.cpuTime})
	}
}

// looksLikeCarrier reports whether a platform thread runs a virtual one, or is an idle worker of a
// pool that may be the scheduler.
func looksLikeCarrier(t *Thread) bool {
	isPooled := poolOf(t.Name) != ""
	return slices.ContainsFunc(t.Stack, func(f events.Frame) bool {
		return f.Function == "java.lang.VirtualThread.runContinuation" ||
			(isPooled && f.Function == "java.util.concurrent.ForkJoinPool.awaitWork")
	})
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

// Complete adds the unmounted tasks to d, and the names, scopes and holders of all.
func (all *All) Complete(d *dump.Dump) {
	for i := range d.Tasks {
		d.Tasks[i].Name = all.Mounted[d.Tasks[i].ID].Name
	}
	d.Unmounted = all.groups.AppendTo(d.Unmounted)
	java.AddScopes(d, all.scopes, all.maxID+1)
	all.locks.nameHolders(d)
	d.Summary.Tasks = all.Tasks
}

// Distinct returns the size of the text of the stacks and names that all holds.
func (all *All) Distinct() int { return all.traces.TotalBytes() + all.nameBytes + all.locks.bytes }

// Threads counts the virtual and platform threads.
func (all *All) Threads() int { return all.Tasks + all.platformThreads }

func (all *All) check() error {
	if all.Check == nil {
		return nil
	}
	return all.Check()
}
