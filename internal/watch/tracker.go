package watch

import (
	"context"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/watch/poll"
)

// A tracker watches one program. It turns holds into pins in three steps:
//
//  1. A new hold gets an entry, which is queued for the next poll. Most holds have ended by then.
//  2. If it is still there, the time that its carrier has been busy is noted, and noted again once
//     the hold is as old as the threshold. A carrier that was busy for most of that time is
//     computing, in C perhaps, and the count starts over. A JVM's source gives no busy time, since it
//     ends a hold itself when the carrier runs.
//  3. Otherwise the source inspects it, which takes its stack. If it is pinned, that is published
//     at once, and again when the hold ends.
type tracker struct {
	Options
	watch   *Watch
	source  poll.Source
	process dump.Process

	entries map[poll.Hold]*entry
	queue   queue
	polled  time.Time // zero before the first poll
	due     []*entry
	// untilThreshold is the time until a hold that has lasted two polls can be reported, or zero.
	untilThreshold time.Duration
	// lastReportAt is when the last new pin was published.
	lastReportAt time.Time
	// countsCarriers says that the source has told how many carriers there are.
	countsCarriers bool
	sampler        sampler
	ledger
	membership
	throttle
	review
}

// An entry follows one hold.
type entry struct {
	hold poll.Hold
	// since is when the task is thought to have blocked. atLeast says that it
	// was so already at the first poll.
	since   time.Time
	atLeast bool
	// reportable is when it will certainly be old enough to report.
	reportable time.Time
	// next is when to examine it, if it is queued; index is its place there, or -1.
	next  time.Time
	index int
	// busy is the carrier's busy time at measured.
	busy     time.Duration
	measured time.Time

	// use has no state until the task is known to be pinned, or part of the runtime.
	// From then on its time is in the ledger up to booked.
	use
	booked time.Time
	// waitIndex is its place in the sampler, while it waits and has no state.
	waitIndex int
	// pin is the ongoing event, if the pin was reported.
	pin *events.Event
}

func newTracker(w *Watch, source poll.Source, process dump.Process, opts Options) *tracker {
	return &tracker{Options: opts, watch: w, source: source, process: process, entries: map[poll.Hold]*entry{}}
}

// update takes in the changes that were seen at now.
func (t *tracker) update(ctx context.Context, now time.Time, changes poll.Changes) error {
	first := t.polled.IsZero()
	// A change is put halfway between two polls. If those are far apart, a pin
	// is rather taken for too short than for too long.
	began, ended := now, now
	var elapsed time.Duration
	if !first {
		elapsed = now.Sub(t.polled)
		slack := min(elapsed, t.Threshold) / 2
		began, ended = now.Add(-slack), t.polled.Add(slack)
	}
	t.due, t.untilThreshold = t.due[:0], 0
	t.countsCarriers = t.countsCarriers || changes.Carriers > 0

	for _, hold := range changes.Ended {
		if e := t.entries[hold]; e != nil {
			t.endPin(e, ended)
			t.queue.remove(e)
			t.sampler.remove(e)
			delete(t.entries, hold)
		}
	}
	t.polled = now // only now, since the holds that ended were last seen at the poll before
	for _, hold := range changes.Began {
		e := &entry{hold: hold, since: began, atLeast: first, reportable: now.Add(t.Threshold)}
		t.entries[hold] = e
		t.queue.add(e, now.Add(nextPoll))
		t.sampler.add(e)
	}
	t.countPoll(elapsed, changes)
	if changes.Carriers > 0 {
		if err := t.sampleWaiting(ctx, now, elapsed); err != nil {
			return err
		}
	}
	for e := t.queue.due(now); e != nil; e = t.queue.due(now) {
		if t.examine(e, now) {
			t.due = append(t.due, e)
		}
	}
	return t.inspect(ctx, now)
}

// nextPoll is a delay that has passed by the next poll, whenever that is.
const nextPoll = time.Nanosecond

// examine tells a task that is blocked from one that computes in a long call,
// by the share of time that its carrier was busy. It reports whether the task
// should be inspected.
func (t *tracker) examine(e *entry, now time.Time) bool {
	busy, measured := e.busy, e.measured
	e.busy, e.measured = t.source.Busy(e.hold), now
	busy = e.busy - busy
	switch {
	case measured.IsZero():
		t.untilThreshold = max(e.reportable.Sub(now), t.Threshold/4) // long enough to measure
		t.queue.add(e, now.Add(t.untilThreshold))
		return false
	case busy > now.Sub(measured)/2:
		t.endPin(e, now.Add(-busy))
		e.since, e.atLeast = now, false
		t.queue.add(e, now.Add(t.Threshold))
		return false
	case e.state != "":
		// Only a pin in C is examined again. It is still blocked, so look less often as it ages.
		t.queue.add(e, now.Add(max(t.Threshold, now.Sub(e.since)/4)))
		return false
	default:
		return true
	}
}

// inspect reports the pins among the entries that are due.
func (t *tracker) inspect(ctx context.Context, now time.Time) error {
	if len(t.due) == 0 {
		return nil
	}
	holds := make([]poll.Hold, len(t.due))
	for i, e := range t.due {
		holds[i] = e.hold
	}
	inspections, err := t.source.Inspect(ctx, holds)
	for i := range inspections {
		e, found := t.due[i], &inspections[i]
		e.use = t.useOf(found)
		if e.state == "" {
			t.queue.add(e, now.Add(nextPoll)) // it is not blocked just now
			continue
		}
		t.known++
		t.sampler.remove(e)
		e.booked = now
		if e.state == events.CarrierState(events.Cgo) { // C can go back to computing within the same call
			t.queue.add(e, now.Add(t.Threshold))
		}
		if e.cause != nil {
			t.begin(e, &found.Task, now)
		}
	}
	return err
}

// useOf says what a hold's carrier is used for. A task that runs, or has moved on, gives no state.
func (t *tracker) useOf(found *poll.Inspection) use {
	switch found.Verdict {
	case poll.Idle:
		return use{state: events.Idle}
	case poll.Internal:
		return use{state: events.Runtime}
	case poll.Pinned:
		task := &found.Task
		u := use{state: events.CarrierState(task.Pin.Reason), custom: task.Carrier.Custom}
		if !t.ignores(task) {
			u.cause = task.Pin
		}
		return u
	default:
		return use{}
	}
}

// begin reports the pin of e.
func (t *tracker) begin(e *entry, task *dump.Task, now time.Time) {
	e.pin = &events.Event{
		Kind: events.Pinned, Time: now.UTC(), PID: t.process.PID, Task: task.Event(), Carrier: task.Carrier,
		Ongoing: true, Duration: max(now.Sub(e.since), t.Threshold), AtLeast: e.atLeast,
		Reason: task.Pin.Reason, BlockedOn: task.Pin.BlockedOn, Site: task.Pin.Site,
		Holder: task.Pin.Holder, Remedy: task.Pin.Remedy,
		Labels: task.Labels, Stack: task.Stack, CreatedBy: task.CreatedBy,
	}
	t.lastReportAt = now
	t.watch.Publish(*e.pin)
	if e.hold.Waits { // until now the sampler has taken it for a brief pin
		t.brief.Add(e.cause, -now.Sub(e.since))
		t.beforeReport += now.Sub(e.since)
	}
}

// endPin reports that e's pin, if it has one, ended at the given time, and takes away its state.
func (t *tracker) endPin(e *entry, at time.Time) {
	if e.pin != nil {
		event := *e.pin
		event.Ongoing, event.Duration = false, max(at.Sub(e.since), event.Duration)
		event.Time = e.pin.Began().Add(event.Duration)
		t.watch.Publish(event)
	}
	if e.state != "" {
		t.bookKnown(e, t.polled)
		t.known--
		t.sampler.add(e) // The hold may go on. If it has ended, update removes it again.
	}
	e.use, e.pin = use{}, nil
}
