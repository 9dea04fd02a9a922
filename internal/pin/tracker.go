package pin

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
)

// A Tracker watches one program.
type Tracker struct {
	Options
	source  Source
	process dump.Process

	entries map[uint64]*entry // by task
	polled  time.Time         // zero before the first poll
	due     []*entry
	review
}

// An entry follows one hold.
type entry struct {
	hold Hold
	seen time.Time
	// since is when the task is thought to have blocked: halfway between the
	// poll that saw it first and the one before. atLeast says that there was none before.
	since   time.Time
	atLeast bool
	// ripe is when it will certainly be old enough to report.
	ripe time.Time
	// next is when to examine it, or zero for never.
	next time.Time
	// busy is the carrier's busy time at measured.
	busy     time.Duration
	measured time.Time

	// state is empty until the task is known to be pinned, or part of the runtime.
	state events.CarrierState
	// pin is the ongoing event, if the pin was reported.
	pin *events.Event
}

// NewTracker returns a tracker of the program that source reads.
func NewTracker(source Source, process dump.Process, opts Options) *Tracker {
	opts.Threshold = cmp.Or(opts.Threshold, DefaultThreshold)
	return &Tracker{Options: opts, source: source, process: process, entries: map[uint64]*entry{}}
}

// interval is the time between polls if nothing stretches it. Every pin that
// lasts an interval longer than the threshold is seen.
func (t *Tracker) interval() time.Duration { return min(t.Threshold/2, 100*time.Millisecond) }

// update takes in the holds that were seen at now.
func (t *Tracker) update(ctx context.Context, now time.Time, holds []Hold) error {
	first := t.polled.IsZero()
	between := now
	if !first {
		between = now.Add(t.polled.Sub(now) / 2)
	}
	t.polled, t.due = now, t.due[:0]

	for _, hold := range holds {
		e := t.entries[hold.Task]
		switch {
		case e == nil:
			e = new(entry)
			t.entries[hold.Task] = e
		case e.hold != hold:
			t.end(e, between)
		default:
			if e.seen = now; !e.next.IsZero() && !now.Before(e.next) && t.examine(e, now) {
				t.due = append(t.due, e)
			}
			continue
		}
		// Half an interval allows for a timer that fires early.
		*e = entry{hold: hold, seen: now, since: between, atLeast: first, next: now, ripe: now.Add(t.Threshold - t.interval()/2)}
	}
	if len(t.entries) > len(holds) {
		for id, e := range t.entries {
			if e.seen != now {
				t.end(e, between)
				delete(t.entries, id)
			}
		}
	}
	return t.inspect(ctx, now)
}

// examine tells a task that is blocked from one that computes in a long call,
// by the share of time that its carrier was busy. It reports whether the task
// should be inspected.
func (t *Tracker) examine(e *entry, now time.Time) bool {
	busy, measured := e.busy, e.measured
	e.busy, e.measured = t.source.Busy(e.hold), now
	busy = e.busy - busy
	switch {
	case measured.IsZero():
		e.next = e.ripe
		return false
	case busy > now.Sub(measured)/2:
		t.end(e, now.Add(-busy))
		e.since, e.atLeast, e.next = now, false, now.Add(t.Threshold-t.interval()/2)
		return false
	case e.state != "":
		e.next = now.Add(max(t.Threshold, now.Sub(e.since)/4))
		return false
	default:
		return true
	}
}

// inspect reports the pins among the entries that are due.
func (t *Tracker) inspect(ctx context.Context, now time.Time) error {
	if len(t.due) == 0 {
		return nil
	}
	holds := make([]Hold, len(t.due))
	for i, e := range t.due {
		holds[i] = e.hold
	}
	tasks, err := t.source.Inspect(ctx, holds)
	for i, task := range tasks {
		switch e := t.due[i]; {
		case task.ID == 0 || (task.Mounted && task.Pin == nil):
			// It is not blocked just now, and is tried again at the next poll.
		case !task.Mounted || IsAgent(task.Stack, task.CreatedBy):
			e.state, e.next = events.Runtime, time.Time{}
		default:
			t.begin(e, task, now)
		}
	}
	return err
}

func (t *Tracker) begin(e *entry, task dump.Task, now time.Time) {
	e.state, e.next = events.CarrierState(task.Pin.Reason), time.Time{}
	if task.Pin.Reason == events.Cgo { // C can go back to computing within the same call
		e.next = now.Add(t.Threshold)
	}
	if t.ignores(task) {
		return
	}
	e.pin = &events.Event{
		Kind: events.Pinned, Time: now.UTC(), PID: t.process.PID, Task: events.Task{ID: task.ID}, Carrier: task.Carrier,
		Ongoing: true, Duration: max(now.Sub(e.since), t.Threshold), AtLeast: e.atLeast,
		Reason: task.Pin.Reason, BlockedOn: task.Pin.BlockedOn, Site: task.Pin.Site,
		Labels: task.Labels, Stack: task.Stack, CreatedBy: task.CreatedBy,
	}
	t.Stream.Publish(*e.pin)
}

func (t *Tracker) ignores(task dump.Task) bool {
	matches := func(f events.Frame) bool { return t.Ignore.MatchString(f.Function) }
	return t.Ignore != nil &&
		(t.Ignore.MatchString(task.Pin.BlockedOn) || matches(task.Pin.Site) || slices.ContainsFunc(task.Stack, matches))
}

// end reports that e's pin, if it has one, ended at the given time.
func (t *Tracker) end(e *entry, at time.Time) {
	if e.pin != nil {
		event := *e.pin
		event.Time, event.Ongoing, event.Duration = at.UTC(), false, max(at.Sub(e.since), event.Duration)
		t.Stream.Publish(event)
	}
	e.state, e.pin = "", nil
}
