package dump

import (
	"slices"
	"strconv"
	"strings"
)

// A Group stands for tasks that differ only in their ids and identities, so
// that a million goroutines take eight bytes each.
type Group struct {
	// Task is what the tasks have in common. Its ID and Identity are zero.
	Task Task
	IDs  []uint64
	// Identities is nil, or has an element for each id.
	Identities []Identity
	// Objects is nil, or has for each id the address of what that task waits for, or zero. It stands for
	// the Object of Task.Wait, so that tasks which each wait for a channel of their own are one group.
	Objects []uint64
}

// At returns task number i of the group.
func (g *Group) At(i int) Task {
	task := g.Task
	task.ID = g.IDs[i]
	if i < len(g.Identities) {
		task.Identity = g.Identities[i]
	}
	if address := g.address(i); address != 0 {
		wait := *task.Wait
		wait.Object = string(appendAddress(nil, address))
		task.Wait = &wait
	}
	return task
}

// Split returns the tasks whose ids pass a test, and the others. Either may have none.
// If one has all, it shares their storage with g.
func (g *Group) Split(test func(id uint64) bool) (passed, others Group) {
	passed, others = Group{Task: g.Task}, Group{Task: g.Task}
	results := make([]bool, len(g.IDs))
	for i, id := range g.IDs {
		results[i] = test(id)
	}
	switch {
	case !slices.Contains(results, false):
		return *g, others
	case !slices.Contains(results, true):
		return passed, *g
	}
	for i, id := range g.IDs {
		part := &others
		if results[i] {
			part = &passed
		}
		part.IDs = append(part.IDs, id)
		if i < len(g.Identities) {
			part.Identities = append(part.Identities, g.Identities[i])
		}
		if i < len(g.Objects) {
			part.Objects = append(part.Objects, g.Objects[i])
		}
	}
	return passed, others
}

// address returns the element of Objects for task number i, or zero if that task has none.
func (g *Group) address(i int) uint64 {
	if i < len(g.Objects) && g.Task.Wait != nil {
		return g.Objects[i]
	}
	return 0
}

// add adds a task that has all but its id and identity in common with g. address is its element of Objects.
func (g *Group) add(task *Task, address uint64) {
	g.IDs = append(g.IDs, task.ID)
	if g.Identities != nil || task.Name != "" || task.Scopes != nil || task.Awaits != nil || task.CPUTime != 0 {
		g.Identities = append(g.Identities, make([]Identity, len(g.IDs)-len(g.Identities))...)
		g.Identities[len(g.IDs)-1] = task.Identity
	}
	if g.Objects != nil || address != 0 {
		g.Objects = append(g.Objects, make([]uint64, len(g.IDs)-len(g.Objects))...)
		g.Objects[len(g.IDs)-1] = address
	}
}

// emptyGroup returns a group for the tasks that are like task.
func emptyGroup(task Task) Group {
	task.ID, task.Identity = 0, Identity{}
	return Group{Task: task}
}

func groupOfOne(task Task) Group {
	g := emptyGroup(task)
	g.add(&task, 0)
	return g
}

// Groups returns every listed task, with a group for each mounted one. Work that is the same for the tasks
// of a group costs far less this way than with [Dump.All].
func (d *Dump) Groups() []Group {
	groups := make([]Group, 0, len(d.Tasks)+len(d.Unmounted))
	for _, task := range d.Tasks {
		groups = append(groups, groupOfOne(task))
	}
	return append(groups, d.Unmounted...)
}

func appendAddress(b []byte, address uint64) []byte {
	return strconv.AppendUint(append(b, "0x"...), address, 16)
}

// parseAddress returns the address that [appendAddress] writes as object, or zero if there is none.
func parseAddress(object string) uint64 {
	digits, isHex := strings.CutPrefix(object, "0x")
	if !isHex || strings.HasPrefix(digits, "0") || strings.ContainsAny(digits, "ABCDEF") {
		return 0
	}
	address, err := strconv.ParseUint(digits, 16, 64)
	if err != nil {
		return 0
	}
	return address
}
