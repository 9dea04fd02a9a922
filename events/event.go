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
	Outcome Outcome   `json:"outcome,omitempty"`

	Ongoing  bool          `json:"ongoing"`
	Duration time.Duration `json:"duration_ns"`
	// AtLeast says that the pin is older than the watch, and so than Duration.
	AtLeast bool `json:"at_least,omitempty"`

	BlockedOn string `json:"blocked_on,omitempty"`
	// Detail is the JVM's own account of a pin, or of a failed submit.
	Detail string `json:"detail,omitempty"`
	Site   Frame  `json:"site,omitzero"`
	// Via is the library's function that Site calls, if it is the application's and calls one.
	Via string `json:"via,omitempty"`
	// Holder is the frame that holds, or waits to enter, the monitor of a [Monitor] pin.
	Holder Frame `json:"holder,omitzero"`
	// Remedy is set where it is more exact than [Reason.Remedy].
	Remedy    string            `json:"remedy,omitempty"`
	Labels    map[string]string `json:"labels,omitempty"`
	Stack     Stack             `json:"stack,omitempty"`
	CreatedBy Frame             `json:"created_by,omitzero"`
}

// Began returns when what e measures began. Both events of a pin agree on it exactly.
func (e *Event) Began() time.Time { return e.Time.Add(-e.Duration) }

// A PinID is what the two events of a pin have in common, and no other pin has.
// The task alone would not do: a JVM can report a task's pin while its next goes on.
type PinID struct {
	pid   int
	task  uint64
	began int64
}

// PinID returns the key by which to match e, a pinned event, with its twin.
func (e *Event) PinID() PinID { return PinID{e.PID, e.Task.ID, e.Began().UnixNano()} }

// A Task identifies the task of an event.
type Task struct {
	// ID is the goroutine's or virtual thread's id, as in a dump. Package task cannot learn that, so
	// in its own events ID repeats Scope.
	ID   uint64 `json:"id,omitempty"`
	Name string `json:"name,omitempty"`
	// Scope and Parent are the ids that package task gave the task and its owner.
	Scope  uint64 `json:"scope,omitempty"`
	Parent uint64 `json:"parent,omitempty"`
	// Age is how long the task had run when its pin was first reported.
	Age time.Duration `json:"age_ns,omitempty"`
}

// An Outcome says how a task ended.
type Outcome string

// The outcomes of a task.
const (
	OK        Outcome = "ok"
	Error     Outcome = "error"
	Cancelled Outcome = "cancelled" // it returned its context's error or cause
	Panic     Outcome = "panic"
	// Ended is the outcome of a virtual thread, of which the JVM tells no more.
	Ended Outcome = "ended"
)

// The reasons for a failed submit.
const (
	SubmitLimit     Reason = "limit"      // no slot was free, and it would not wait
	SubmitQueueFull Reason = "queue-full" // too many were waiting for a slot
	SubmitTimeout   Reason = "timeout"    // it waited for as long as is allowed
	SubmitCancelled Reason = "cancelled"  // its context ended the wait
	SubmitClosed    Reason = "closed"     // its group had ended
	SubmitRejected  Reason = "rejected"   // a JVM's scheduler threw an exception
)
