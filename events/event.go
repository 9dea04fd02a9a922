package events

import "time"

// A Kind is one of the four things that can happen to a task.
type Kind string

// The kinds of event.
const (
	Start        Kind = "start"
	End          Kind = "end"
	Pinned       Kind = "pinned"
	SubmitFailed Kind = "submit-failed"
)

// Kinds returns all kinds of event.
func Kinds() []Kind { return []Kind{Start, End, Pinned, SubmitFailed} }

// An Event is something that happened to a task. Fields that do not apply to
// its kind, or are unknown, are zero.
//
// A pin gives two events and counts once: one when it passes the threshold,
// which is Ongoing, and one when it ends.
type Event struct {
	Kind Kind `json:"kind"`
	// Time is when it happened. What it measures began Duration earlier.
	Time    time.Time `json:"time"`
	PID     int       `json:"pid,omitempty"`
	Task    Task      `json:"task"`
	Carrier Carrier   `json:"carrier,omitzero"`
	Reason  Reason    `json:"reason,omitempty"`

	Ongoing  bool          `json:"ongoing"`
	Duration time.Duration `json:"duration_ns"`
	// AtLeast says that the pin is older than the watch, and so than Duration.
	AtLeast bool `json:"at_least,omitempty"`

	BlockedOn string            `json:"blocked_on,omitempty"`
	Site      Frame             `json:"site,omitzero"`
	Labels    map[string]string `json:"labels,omitempty"`
	Stack     Stack             `json:"stack,omitempty"`
	CreatedBy Frame             `json:"created_by,omitzero"`
}

// A Task identifies the task of an event.
type Task struct {
	// ID is the goroutine's id.
	ID uint64 `json:"id,omitempty"`
}
