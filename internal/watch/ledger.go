package watch

// This file accounts for the time of the carriers, so that pins under the threshold add up.
//
// Each poll stands for the time since the one before, and puts each carrier in one of four groups:
//
//  1. A hold whose state is known, such as a reported pin. Its time is booked exactly, when it
//     ends and at each review, so that it costs a poll nothing.
//  2. A hold that waits, but is too young to have been inspected. The time of all such holds is
//     pooled, and shared out as the sampler's recent samples of them suggest (sampler.go).
//  3. Any other task counts as running.
//  4. A carrier without a task counts as idle.
//
// The time of a gap, in which vtdiag did not get to poll, is booked to none of them.
//
// Each review closes a page of the ledger. The board adds up all pages for the metrics,
// and the last few are the pressure.

import (
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/watch/poll"
	"github.com/vtdiag/vtdiag/internal/watch/sites"
)

const (
	// pressurePages is how many reviews the pressure looks back.
	pressurePages = 3
	// leastWindow keeps the start of a watch from passing for sustained pressure.
	leastWindow = 2 * time.Second
)

// A use is what a carrier spends its time on.
type use struct {
	// state is empty if that is not known.
	state events.CarrierState
	// cause is nil unless the carrier is pinned, and the pin is not ignored.
	cause  *dump.Pin
	custom bool
}

// A ledger is the state of a tracker's accounts.
type ledger struct {
	// known counts the entries that have a state.
	known int
	page  page
	// pages are the last closed ones, oldest first.
	pages []page
	// total is the time of all carriers during the watch, in seconds.
	total float64
	// brief is the time of the pins that were never reported, and beforeReport that of
	// the others before they were.
	brief        sites.Times
	beforeReport time.Duration
}

// A page holds the time between two reviews.
type page struct {
	length  time.Duration
	seconds map[events.CarrierState]float64
	// pinned leaves out custom carriers.
	pinned sites.Times
}

// countPoll accounts for elapsed, which the poll that found changes stands for.
func (t *tracker) countPoll(elapsed time.Duration, changes poll.Changes) {
	t.page.length += elapsed
	if changes.Carriers == 0 {
		return // the source cannot count them
	}
	running := len(t.entries) - t.known - len(t.sampler.waiting) + changes.Running
	idle := max(changes.Carriers-len(t.entries)-changes.Running, 0)
	t.book(use{state: events.Running}, time.Duration(running)*elapsed)
	t.book(use{state: events.Idle}, time.Duration(idle)*elapsed)
}

func (l *ledger) book(u use, d time.Duration) {
	if l.page.seconds == nil {
		l.page.seconds = map[events.CarrierState]float64{}
	}
	l.page.seconds[u.state] += d.Seconds()
	l.total += d.Seconds()
	if u.cause != nil && !u.custom {
		l.page.pinned.Add(u.cause, d)
	}
}

// bookKnown books the time of e, which has a state, up to the poll at until.
func (t *tracker) bookKnown(e *entry, until time.Time) {
	if t.countsCarriers && until.After(e.booked) {
		t.book(e.use, until.Sub(e.booked))
	}
	e.booked = until
}

// skipGap leaves the time from the last poll to now out of the accounts of the entries that have a state.
func (t *tracker) skipGap(now time.Time) {
	for _, e := range t.entries {
		if e.state != "" {
			t.bookKnown(e, t.polled)
			e.booked = now
		}
	}
}

// closePage returns the carriers' seconds by state since the last call.
func (t *tracker) closePage() map[events.CarrierState]float64 {
	t.bookSampled()
	for _, e := range t.entries {
		if e.state != "" {
			t.bookKnown(e, t.polled)
		}
	}
	closed := t.page
	t.page = page{}
	t.pages = append(t.pages[max(len(t.pages)+1-pressurePages, 0):], closed)
	return closed.seconds
}

// pressure returns the pinned time of the last pages, or nil if those are too short.
func (l *ledger) pressure() *dump.Pressure {
	var window time.Duration
	var pinned sites.Times
	for _, page := range l.pages {
		window += page.length
		pinned.AddAll(&page.pinned)
	}
	if window < leastWindow {
		return nil
	}
	return &dump.Pressure{Window: window, Sites: pinned.Ranked()}
}
