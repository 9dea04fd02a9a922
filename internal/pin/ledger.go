package pin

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
// Each review closes a page of the ledger. The board adds up all pages for the metrics,
// and the last few are the pressure.

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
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
	// brief is the time of the pins that were never reported, and youth that of
	// the others before they were.
	brief timeBySite
	youth time.Duration
}

// A page holds the time between two reviews.
type page struct {
	length  time.Duration
	seconds map[events.CarrierState]float64
	// pinned leaves out custom carriers.
	pinned timeBySite
}

// countPoll accounts for elapsed, which the poll that found changes stands for.
func (t *Tracker) countPoll(elapsed time.Duration, changes Changes) {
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
		l.page.pinned.add(u.cause, d)
	}
}

// bookKnown books the time of e, which has a state, up to the poll at until.
func (t *Tracker) bookKnown(e *entry, until time.Time) {
	if t.countsCarriers {
		t.book(e.use, until.Sub(e.booked))
	}
	e.booked = until
}

// closePage returns the carriers' seconds by state since the last call.
func (t *Tracker) closePage() map[events.CarrierState]float64 {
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
	var pinned timeBySite
	for _, page := range l.pages {
		window += page.length
		for _, site := range page.pinned {
			pinned.add(&site.Pin, site.Time)
		}
	}
	if window < leastWindow {
		return nil
	}
	return &dump.Pressure{Window: window, Sites: pinned.ranked()}
}

// A timeBySite adds up pinned time. The zero value is empty.
type timeBySite map[place]*dump.PinnedTime

// A place tells sites apart.
type place struct {
	reason       events.Reason
	site, holder events.Frame
}

func (m *timeBySite) add(pin *dump.Pin, d time.Duration) {
	if *m == nil {
		*m = timeBySite{}
	}
	key := place{pin.Reason, pin.Site, pin.Holder}
	if (*m)[key] == nil && len(*m) >= events.MaxNames {
		pin = &dump.Pin{Reason: pin.Reason, Site: events.Frame{Function: events.Other}}
		key = place{reason: pin.Reason, site: pin.Site}
	}
	if (*m)[key] == nil {
		(*m)[key] = &dump.PinnedTime{Pin: *pin}
	}
	(*m)[key].Time += d
}

// ranked returns the sites that have any time, the one with the most first.
func (m timeBySite) ranked() []dump.PinnedTime {
	var sites []dump.PinnedTime
	for site := range maps.Values(m) {
		if site.Time > 0 {
			sites = append(sites, *site)
		}
	}
	slices.SortFunc(sites, func(a, b dump.PinnedTime) int {
		return cmp.Or(cmp.Compare(b.Time, a.Time), cmp.Compare(a.Pin.Site.Function, b.Pin.Site.Function))
	})
	return sites
}
