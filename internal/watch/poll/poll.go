// Package poll is the contract between a watch and the reader of a runtime. A reader
// says which tasks hold their carriers, and when asked what one of them does. The watch
// decides when to ask, and what counts as a pin.
package poll

import (
	"context"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
)

// A Program is what a process runs, as far as a watch needs it.
type Program interface {
	Info() dump.Process
	// Source returns a source that lasts until ctx is done.
	Source(ctx context.Context, opts Options) Source
}

// A Witness is a [Program] whose threads were looked at before it could be polled.
type Witness interface {
	// StillSince returns a time from before the first poll since which a thread has not run, if there is one.
	StillSince(tid int) (time.Time, bool)
}

// Options are what a watch asks of a source.
type Options struct {
	// Shared says that other programs are watched too. The source must then not
	// hold those up if its own program hangs.
	Shared bool
	// Submits asks for the events of failed submits, and Lifecycle for starts and ends too,
	// from a runtime that can report them. They go to Sink.
	Submits, Lifecycle bool
	Sink               Sink
}

// A Sink takes what a source learns other than by a poll. Its methods are for any goroutine, and do not block.
type Sink interface {
	// CountTasks starts the counters of failed submits, and with lifecycle those of starts
	// and ends too, all under one name. It must come before the first such event.
	CountTasks(name string, lifecycle bool)
	Publish(events.Event)
	// Tell passes on a note of what cannot be done.
	Tell(note string)
}

// A Source is a program that is being polled. Poll is called often and must be cheap;
// the rest is asked only about tasks that hold still, and about a sample of those that
// wait. Only one goroutine uses a Source.
type Source interface {
	// Sleep returns after d, or soon after ctx is done. A source may know a cheaper way than a Go timer.
	Sleep(ctx context.Context, d time.Duration)
	Poll(ctx context.Context) (Changes, error)
	// Busy returns how long the task's carrier has run or waited for a CPU, in
	// all, or zero if that is unknown.
	Busy(Hold) time.Duration
	// Inspect says what has become of each hold.
	Inspect(ctx context.Context, holds []Hold) ([]Inspection, error)
	// Review returns the facts that pins do not show, as a dump without mounted tasks, which the
	// caller may change. Its Summary counts threads as of the last Poll, with each hold as
	// running. It is called once a second.
	Review(ctx context.Context) *dump.Dump
	// Close releases the source, and publishes what it has held back.
	Close()
}

// Changes are the difference between two snapshots of the tasks that hold a
// carrier, so that a poll costs nothing for those that stay as they are. The
// slices are valid until the next Poll.
type Changes struct {
	Ended, Began []Hold
	// Carriers counts the threads that can carry a task now, and Running those of
	// them that run a task for which there is no Hold. If Carriers is zero, the
	// time of the carriers is not counted.
	Carriers, Running int
	// Rest is the least time that the source needs until the next Poll.
	Rest time.Duration
}

// Compare returns the changes between two whole snapshots.
func Compare(before, after map[Hold]Inspection) Changes {
	missing := func(from, in map[Hold]Inspection) (holds []Hold) {
		for hold := range from {
			if _, ok := in[hold]; !ok {
				holds = append(holds, hold)
			}
		}
		return holds
	}
	return Changes{Ended: missing(before, after), Began: missing(after, before)}
}

// A Hold is a task on its carrier. One pin is a Hold that does not change.
type Hold struct {
	// Task and Carrier mean something only to the source. Pins are listed in the order of Task.
	Task, Carrier uint64
	// Call changes whenever the task makes progress, as far as the source can
	// tell. That is what tells one long pin from many short ones.
	Call [4]uint64
	// Waits says that the task may be blocked. It is false for one that plainly runs.
	Waits bool
}

// A Verdict says what a hold has turned out to be.
type Verdict int

// The verdicts.
const (
	// Unsettled means that the task has moved on, or could not be read just now.
	Unsettled Verdict = iota
	// Idle means that the carrier has no task.
	Idle
	// Internal means that the task does the runtime's own work, or that of vtdiag's agent.
	Internal
	// Running means that the task is not blocked.
	Running
	// Pinned means that it is blocked.
	Pinned
)

// An Inspection is a close look at one hold.
type Inspection struct {
	Verdict Verdict
	// Task is set if the verdict is Running or Pinned. In the latter case it has a Pin.
	Task dump.Task
}

// Mounted returns the inspection of a task that is still on its carrier.
func Mounted(task dump.Task) Inspection {
	if task.Pin != nil {
		return Inspection{Pinned, task}
	}
	return Inspection{Running, task}
}

// A Gauge is a [Source] that can also tell what every carrier does.
type Gauge interface {
	// Uses returns that as of the last Poll. The slice is valid until the next call.
	Uses() ([]Use, error)
}

// A Use is what one carrier does at one moment.
type Use struct {
	events.Carrier
	// State is [events.Idle], [events.Running] or a pin's reason.
	State events.CarrierState
	// Task is set if it is pinned. The same pin gives the same pointer.
	Task *dump.Task
	// Ran is the carrier's time on a CPU so far, and Waited its time waiting for one.
	Ran, Waited time.Duration
}
