package watch

import (
	"context"
	"fmt"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/target/focus"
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
//     at once, and again when the hold ends. The waits of a locked loop make one pin (loops.go).
type tracker struct {
	Options
	watch   *Watch
	source  poll.Source
	process dump.Process
	witness poll.Witness // or nil

	entries map[poll.Hold]*entry
	queue   queue
	polled  time.Time // zero before the first poll
	// planned is the time that was meant to pass from that poll to the next.
	planned time.Duration
	due     []*entry
	paused  map[waitingPlace]pausedPin
	// toldUnreadable says that a task has been given up on.
	toldUnreadable bool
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
	censusLink
}

// An entry follows one hold.
type entry struct {
	hold poll.Hold
	// since is when the task is thought to have blocked. atLeast says that it
	// was so already at the first poll, or at the first after a gap.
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
	// pin is nil unless the pin was reported.
	pin *openPin
	// unsettled counts the inspections in a row that could not read it.
	unsettled int
}

// An openPin is a pin whose beginning has been published, and whose end has not.
type openPin struct {
	events.Event
	cause *dump.Pin
	// since is when it began. Unlike the event's time it is on the monotonic clock.
	since time.Time
}

func newTracker(w *Watch, source poll.Source, process dump.Process, opts Options) *tracker {
	return &tracker{
		Options: opts, watch: w, source: source, process: process,
		entries: map[poll.Hold]*entry{}, paused: map[waitingPlace]pausedPin{},
	}
}

// update takes in the changes that were seen at now.
func (t *tracker) update(ctx context.Context, now time.Time, changes poll.Changes) error {
	first, afterGap := t.polled.IsZero(), t.noteGap(now)
	// A change is put halfway between two polls. If those are far apart, a pin
	// is rather taken for too short than for too long.
	began, ended := now, now
	var elapsed time.Duration
	if !first {
		elapsed = now.Sub(t.polled)
		slack := min(elapsed, t.Threshold) / 2
		began, ended = now.Add(-slack), t.polled.Add(slack)
	}
	if afterGap {
		t.skipGap(now)
		elapsed = 0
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
	t.endPaused(now, changes)
	t.polled = now // only now, since the holds that ended were last seen at the poll before
	for _, hold := range changes.Began {
		e := &entry{hold: hold, since: began, atLeast: first || afterGap, reportable: now.Add(t.Threshold)}
		t.entries[hold] = e
		t.queue.add(e, now.Add(nextPoll))
		t.sampler.add(e)
	}
	if first && t.witness != nil {
		if err := t.backdate(ctx, changes.Began); err != nil {
			return err
		}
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

// backdate dates the pins among the holds of the first poll from when the witness saw their
// carriers come to rest. A hold cannot begin while its carrier does not run.
func (t *tracker) backdate(ctx context.Context, holds []poll.Hold) error {
	inspections, err := t.source.Inspect(ctx, holds)
	for i, found := range inspections {
		if found.Verdict != poll.Pinned {
			continue
		}
		since, ok := t.witness.StillSince(found.Task.Carrier.TID)
		if !ok {
			continue
		}
		e := t.entries[holds[i]]
		e.since, e.reportable = since, since.Add(t.Threshold)
		e.busy, e.measured = t.source.Busy(e.hold), since
		t.queue.remove(e)
		t.queue.add(e, e.reportable)
	}
	return err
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
		t.noteUnsettled(e, found.Verdict, now)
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

// noteUnsettled tells of a task that stays in one wait and yet can never be read, since that may be a pin.
func (t *tracker) noteUnsettled(e *entry, verdict poll.Verdict, now time.Time) {
	const leastTries, leastTime = 20, 2 * time.Second
	if verdict != poll.Unsettled || !e.hold.Waits {
		e.unsettled = 0
		return
	}
	e.unsettled++
	if e.unsettled >= leastTries && now.Sub(e.since) >= leastTime && !t.toldUnreadable {
		t.toldUnreadable = true
		t.watch.miss(fmt.Sprintf("in process %d, a task that waits on its carrier cannot be read, so it may be "+
			"an unreported pin; vtdiag dump says why", t.process.PID))
	}
}

// useOf says what a hold's carrier is used for. A task that runs, or has moved on, gives no state.
// A pinned one gets the site that App gives it.
func (t *tracker) useOf(found *poll.Inspection) use {
	switch found.Verdict {
	case poll.Idle:
		return use{state: events.Idle}
	case poll.Internal:
		return use{state: events.Runtime}
	case poll.Pinned:
		task := &found.Task
		t.App.Task(task)
		u := use{state: events.CarrierState(task.Pin.Reason), custom: task.Carrier.Custom}
		if !focus.Ignores(t.Ignore, task) {
			u.cause = task.Pin
		}
		return u
	default:
		return use{}
	}
}

// begin takes e for a pin, and reports that unless it is the next wait of a loop.
func (t *tracker) begin(e *entry, task *dump.Task, now time.Time) {
	if !t.resume(e) {
		t.publishBegin(e, task, now)
	}
	if e.hold.Waits { // Until now the sampler has taken it for a brief pin.
		t.brief.Add(e.cause, -now.Sub(e.since))
		t.beforeReport += now.Sub(e.since)
	}
}

func (t *tracker) publishBegin(e *entry, task *dump.Task, now time.Time) {
	event := events.Event{
		Kind: events.Pinned, Time: now.UTC(), PID: t.process.PID, Task: task.Event(), Carrier: task.Carrier,
		Ongoing: true, Duration: max(now.Sub(e.since), t.Threshold), AtLeast: e.atLeast,
		Reason: task.Pin.Reason, BlockedOn: task.Pin.BlockedOn, Site: task.Pin.Site, Via: task.Pin.Via,
		Holder: task.Pin.Holder, Remedy: task.Pin.Remedy,
		Labels: task.Labels, Stack: task.Stack, CreatedBy: task.CreatedBy,
	}
	e.pin, t.lastReportAt = &openPin{event, e.cause, e.since}, now
	t.watch.Publish(event)
	if t.OnPin != nil {
		t.OnPin(e.cause)
	}
}

func (t *tracker) publishEnd(pin *openPin, at time.Time) {
	event := pin.Event
	event.Ongoing, event.Duration = false, max(at.Sub(pin.since), pin.Duration)
	event.Time = pin.Began().Add(event.Duration)
	t.watch.Publish(event)
}

// endPin reports that e's pin, if it has one, ended at the given time, and takes away its state.
func (t *tracker) endPin(e *entry, at time.Time) {
	if e.pin != nil && e.pin.Reason == events.Locked {
		t.pause(e, at)
	} else if e.pin != nil {
		t.publishEnd(e.pin, at)
	}
	if e.state != "" {
		t.bookKnown(e, t.polled)
		t.known--
		t.sampler.add(e) // The hold may go on. If it has ended, update removes it again.
	}
	e.use, e.pin = use{}, nil
}
