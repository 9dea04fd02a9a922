package dump

import (
	"fmt"
	"time"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/render/printable"
)

// An Identity is what a program has said about one task. It is zero for a plain goroutine.
type Identity struct {
	// Name is that of the innermost scope, or a virtual thread's own.
	Name string `json:"name,omitempty"`
	// Scopes are the calls of package task that the task is in, innermost first.
	// A virtual thread has one for each StructuredTaskScope that it owns, and one for itself.
	Scopes []Scope `json:"scopes,omitempty"`
	// Awaits is the limiter of which the task waits for a slot.
	Awaits *Limiter `json:"awaits,omitempty"`
}

// A Scope is a named piece of work: a task, a group or a call of task.Do.
type Scope struct {
	ID   uint64 `json:"id"`
	Name string `json:"name"`
	// Parent is the scope that owns this one. It may have ended.
	Parent     uint64        `json:"parent,omitempty"`
	ParentName string        `json:"parent_name,omitempty"`
	Age        time.Duration `json:"age_ns,omitempty"`
	// Group says that it owns a group, and Spawned that it is a member of its parent's.
	Group   bool `json:"group,omitempty"`
	Spawned bool `json:"spawned,omitempty"`
	// Holds is the ID of the limiter of which it holds a slot.
	Holds uint32 `json:"holds,omitempty"`
}

// A Limiter bounds how many tasks run at once.
type Limiter struct {
	ID    uint32 `json:"id"`
	Name  string `json:"name"`
	Limit int    `json:"limit"`
}

// Event returns the task as an event identifies it.
func (t *Task) Event() events.Task {
	id := events.Task{ID: t.ID, Name: t.Name}
	if len(t.Scopes) > 0 {
		id.Scope, id.Parent, id.Age = t.Scopes[0].ID, t.Scopes[0].Parent, t.Scopes[0].Age
	}
	return id
}

// FindDeadlocks adds a finding for each limiter whose holders all wait on it. It
// needs every task to be listed.
func (d *Dump) FindDeadlocks() {
	// within[s] is the scope that cannot end before s does.
	within, holds := map[uint64]uint64{}, map[uint64]uint32{}
	var waiters []Task
	for task := range d.All() {
		for i, s := range task.Scopes {
			if holds[s.ID] = s.Holds; i+1 < len(task.Scopes) {
				within[s.ID] = task.Scopes[i+1].ID
			} else if s.Spawned {
				within[s.ID] = s.Parent
			}
		}
		if task.Awaits != nil && len(task.Scopes) > 0 {
			waiters = append(waiters, task)
		}
	}

	for _, tasks := range groupBy(waiters, func(t Task) Limiter { return *t.Awaits }) {
		limiter, seen, stuck := tasks[0].Awaits, map[uint64]bool{0: true}, 0
		var culprit Task
		for _, task := range tasks {
			for s := task.Scopes[0].ID; !seen[s]; s = within[s] {
				if seen[s] = true; holds[s] == limiter.ID {
					stuck, culprit = stuck+1, task
				}
			}
		}
		if stuck >= max(limiter.Limit, 1) {
			site := culprit.Stack.Site(culprit.CreatedBy)
			d.Findings = append(d.Findings, Finding{
				Kind: LimiterDeadlock, Site: site.Function,
				Message: fmt.Sprintf("Every holder of limiter %q (%s) waits for another of its slots, as %q does in %s; none can go on.",
					limiter.Name, printable.Count(limiter.Limit, "slot"), culprit.Name, site),
				Remedy: "Give the inner tasks a limiter of their own, or use TryGo and run the task with Do if it is refused.",
			})
		}
	}
}
