// Package dump describes a process at one moment: which tasks hold its threads,
// on what, and what to do about it. Package agent takes dumps.
package dump

import (
	"iter"
	"time"

	"github.com/vtdiag/vtdiag/events"
)

// Version numbers the JSON format. Adding a field does not change it.
const Version = 1

// A Dump is a snapshot of a process. The process runs on while it is read, so
// each task is seen at its own instant, within milliseconds of the others.
type Dump struct {
	Version int       `json:"version"`
	Time    time.Time `json:"time,omitzero"`
	Process Process   `json:"process"`
	Summary Summary   `json:"summary"`
	// Findings has the most severe first.
	Findings []Finding `json:"findings"`
	// Notes say what could not be learned, and why.
	Notes []string `json:"notes,omitempty"`
	// Pressure is known only to a watch, of a runtime whose carriers are bounded.
	Pressure *Pressure `json:"pressure,omitempty"`
	// Pause is nil unless it kept the tasks from being read.
	Pause *Pause `json:"pause,omitempty"`
	// Interval is the time since an earlier look that this one was compared with, or zero.
	Interval time.Duration `json:"interval_ns,omitempty"`
	// Series is nil unless the earlier looks were saved dumps.
	Series *Series `json:"series,omitempty"`
	// FromRuntime says that the runtime itself wrote the dump, so that a task's wait and what it holds
	// are of one instant. A single look can then show a deadlock.
	FromRuntime bool `json:"from_runtime,omitempty"`
	// Stopped says that a signal or a debugger had stopped the process at both of two looks. They count as one,
	// since nothing could move, and that one is of a single instant.
	Stopped bool `json:"stopped,omitempty"`
	// CPU is nil unless a quota or hogs were found between two looks.
	CPU *CPU `json:"cpu,omitempty"`
	// Pools has those that tasks wait for.
	Pools []Pool `json:"pools,omitempty"`
	// LeakSearch is nil unless leaks were looked for, which they are only in Go.
	LeakSearch *LeakSearch `json:"leak_search,omitempty"`
	// LimiterStalled says that, from the start of the dump to its end, a limiter of package task
	// reported that its holders may all be waiting on it.
	LimiterStalled bool `json:"limiter_stalled,omitempty"`
	// Tasks holds the mounted tasks.
	Tasks []Task `json:"tasks,omitempty"`
	// Unmounted holds the other tasks, if they were asked for. In JSON they
	// follow the mounted ones in "tasks", each with an entry of its own.
	Unmounted []Group `json:"-"`
}

// A Process identifies what was dumped.
type Process struct {
	PID            int     `json:"pid,omitempty"`
	Runtime        Runtime `json:"runtime"`
	RuntimeVersion string  `json:"runtime_version,omitempty"`
	Executable     string  `json:"executable,omitempty"`
	// Main names the program if Executable is only its runtime: a main class, or a jar.
	Main string `json:"main,omitempty"`
}

// Pressure is the time that carriers recently spent in pins of any length, also
// in those under the threshold. It leaves out custom carriers.
type Pressure struct {
	// Window is how far back it looks.
	Window time.Duration `json:"window_ns"`
	// Sites has the site with the most time first.
	Sites []PinnedTime `json:"sites,omitempty"`
}

// PinnedTime is the time that carriers spent in pins like Pin, added up over the carriers.
type PinnedTime struct {
	Pin  Pin           `json:"pin"`
	Time time.Duration `json:"time_ns"`
}

// A Pause says that the process has been inside a garbage collector's pause, or in one
// after another, so that no task could be read.
type Pause struct {
	// Age is the least time for which that has gone on.
	Age time.Duration `json:"age_ns"`
	// Stopped says that a signal or a debugger has stopped the process.
	Stopped bool `json:"stopped,omitempty"`
	// Threads is the kernel's view of the process.
	Threads []ThreadCount `json:"threads,omitempty"`
}

// A ThreadCount counts the threads with one name and state, such as "GC Thread" and "running".
type ThreadCount struct {
	Name  string `json:"name"`
	State string `json:"state"`
	Count int    `json:"count"`
}

// A Runtime is the system that schedules a process's tasks.
type Runtime string

// The runtimes.
const (
	Go  Runtime = "go"  // its tasks are goroutines
	JVM Runtime = "jvm" // HotSpot, whose tasks are virtual threads
)

// A Summary counts tasks and threads. What is unknown is zero, and absent in JSON.
type Summary struct {
	Mounted int `json:"mounted"`
	Pinned  int `json:"pinned"`
	Threads int `json:"threads,omitempty"`
	// Tasks counts all tasks, listed or not.
	Tasks int `json:"tasks,omitempty"`
	// Started counts the tasks that have been started since the process began, by the runtime's own ids.
	Started uint64 `json:"started,omitempty"`
	// Carriers splits Threads by state.
	Carriers map[events.CarrierState]int `json:"carriers,omitempty"`
	// Parallelism is how many tasks can compute at once.
	Parallelism int `json:"parallelism,omitempty"`
	// Cores is how many CPUs the process may use. It is read only while tasks compute in C, which
	// Parallelism does not bound.
	Cores int `json:"cores,omitempty"`
	// MaxCarriers is how many carriers the runtime's own scheduler uses, or would wake or start
	// for a queued task. It is zero if each pin makes it add one, as in Go.
	MaxCarriers int `json:"max_carriers,omitempty"`
	// Queued counts the tasks that wait for a carrier, or is nil.
	Queued *int `json:"queued,omitempty"`
	// Saturated says that tasks wait while every carrier is taken, and that the runtime will add none.
	// It stands in for MaxCarriers where that is unknown, as in a file that the runtime wrote.
	Saturated bool `json:"saturated,omitempty"`
	// Limit is the thread limit with the least room left.
	Limit  events.Limit `json:"limit,omitzero"`
	Memory Memory       `json:"memory,omitzero"`
}

// Memory is what a process uses, and what it may use, in bytes.
type Memory struct {
	// Used is the use that counts towards Limit.
	Used uint64 `json:"used_bytes,omitempty"`
	// Limit is the tightest one, or zero if there is none.
	Limit uint64 `json:"limit_bytes,omitempty"`
}

// A Task is a goroutine or a virtual thread.
type Task struct {
	ID uint64 `json:"id,omitempty"`
	Identity
	Kind TaskKind `json:"kind,omitempty"`
	// State is the runtime's own word, such as "running" or "chan receive".
	State   string         `json:"state"`
	Mounted bool           `json:"mounted"`
	Carrier events.Carrier `json:"carrier,omitzero"`
	// Container is the kind of executor or scope that a virtual thread was started in, if any.
	Container string `json:"container,omitempty"`
	// Wait is nil unless the task waits, and its reader knows for what.
	Wait *Wait `json:"wait,omitempty"`
	// Pin is nil unless the task is pinned.
	Pin    *Pin              `json:"pin,omitempty"`
	Labels map[string]string `json:"labels,omitempty"`
	Stack  events.Stack      `json:"stack,omitempty"`
	// StackNote says why Stack is missing or incomplete.
	StackNote string       `json:"stack_note,omitempty"`
	CreatedBy events.Frame `json:"created_by,omitzero"`
	// ParentStack is the stack of the task that started this one. It is set if this one has none of the
	// application's frames, a library started it, and the parent is still in a call of that library.
	ParentStack events.Stack `json:"parent_stack,omitempty"`
}

// Site returns the frame that the task's owner would edit, and the library's function that it calls, if any.
// That is what [events.Stack.Site] gives, unless only the task's parent has a frame of the application.
//
// A [Pin] has a site of its own, which differs if the application holds the monitor that pins the task.
func (t *Task) Site() (site events.Frame, via string) {
	site = t.Stack.Site(t.CreatedBy)
	if site.Kind == events.AppFrame {
		return site, t.Stack.Via()
	}
	if inParent := t.ParentStack.Site(events.Frame{}); inParent.Kind == events.AppFrame {
		return inParent, t.ParentStack.Via()
	}
	return site, ""
}

// Activity says in a few words what the task does, to follow "is": "pinned (cgo)", "waiting for a mutex".
// For a task that neither is pinned nor has a known wait, it is the State.
func (t *Task) Activity() string {
	switch {
	case t.Pin != nil:
		return "pinned (" + string(t.Pin.Reason) + ")"
	case t.Awaits != nil:
		return "waiting for a slot of " + t.Awaits.Name
	case t.Wait != nil && t.Wait.Kind != WaitOther:
		return t.Wait.String()
	default:
		return t.State
	}
}

// BlockedFor returns about how long the task has waited or been pinned, or zero if that is unknown.
func (t *Task) BlockedFor() time.Duration {
	switch {
	case t.Wait != nil:
		return t.Wait.Age
	case t.Pin != nil && !t.Pin.AtLeast:
		return t.Pin.Age
	default:
		return 0
	}
}

// RunningInC is the State of a task that computes in a call of C. Go's own word for that is "syscall".
const RunningInC = "running in C"

// A TaskKind is empty for the runtime's own kind of task, a goroutine or a virtual thread.
type TaskKind string

// The other kinds of task.
const (
	PlatformThread TaskKind = "platform"  // a thread of the operating system that the program uses directly
	Coroutine      TaskKind = "coroutine" // a task that a library schedules, as Kotlin's does
)

// noun returns what text calls a task of this kind.
func (k TaskKind) noun() string {
	switch k {
	case PlatformThread:
		return "platform thread"
	case Coroutine:
		return "coroutine"
	default:
		return "task"
	}
}

// A Pin says why a task holds its carrier without using it.
type Pin struct {
	Reason events.Reason `json:"reason"`
	// BlockedOn names what the task waits for, such as "openat /run/config.fifo".
	BlockedOn string `json:"blocked_on,omitempty"`
	// Call is the system call, C function or wait that it is in, such as "openat".
	Call string       `json:"call,omitempty"`
	Site events.Frame `json:"site,omitzero"`
	// Via is the library's function that Site calls, if it is the application's and calls one.
	Via string `json:"via,omitempty"`
	// Holder is the frame that holds, or waits to enter, the monitor of an [events.Monitor] pin.
	Holder events.Frame `json:"holder,omitzero"`
	// Behind says that the task waits for a monitor or a class that another thread holds.
	Behind bool `json:"behind,omitempty"`
	// Remedy is set where it is more exact than [events.Reason.Remedy].
	Remedy string `json:"remedy,omitempty"`
	// Age is known only if the pin was seen more than once. AtLeast says that the pin is older than that.
	Age     time.Duration `json:"age_ns,omitempty"`
	AtLeast bool          `json:"at_least,omitempty"`
}

// All returns every listed task, the mounted ones first.
func (d *Dump) All() iter.Seq[Task] {
	return func(yield func(Task) bool) {
		for _, task := range d.Tasks {
			if !yield(task) {
				return
			}
		}
		for _, group := range d.Unmounted {
			for i := range group.IDs {
				if !yield(group.At(i)) {
					return
				}
			}
		}
	}
}
