package dump

import (
	"time"

	"github.com/vtdiag/vtdiag/events"
)

// An Identity is what a program or its runtime has said about one task. It is zero for a plain goroutine.
type Identity struct {
	// Name is that of the innermost scope, or a virtual thread's own.
	Name string `json:"name,omitempty"`
	// Scopes are the calls of package task that the task is in, innermost first.
	// A virtual thread has one for each StructuredTaskScope that it owns, and one for itself.
	Scopes []Scope `json:"scopes,omitempty"`
	// Awaits is the limiter of which the task waits for a slot.
	Awaits *Limiter `json:"awaits,omitempty"`
	// CPUTime is what a platform thread has used since it began, if its dump says so.
	CPUTime time.Duration `json:"cpu_ns,omitempty"`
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
