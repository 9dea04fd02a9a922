package sites

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/vtdiag/vtdiag/events"
)

// A Site sums up the pins with one reason at one place.
type Site struct {
	Reason events.Reason
	Frame  events.Frame
	// Via is the library's function that Frame called in the first pin, if any.
	Via string
	// Holder is the frame with the monitor, or zero. Remedy is that of the first pin.
	Holder events.Frame
	Remedy string
	// Ongoing counts those of the Pins that have not ended.
	Pins, Ongoing  int
	Total, Longest time.Duration
	// Latest is its newest event, if the events came from a stream.
	Latest *events.Event

	rank int // its place in the tally
}

func (s *Site) addTime(d time.Duration) { s.Total, s.Longest = s.Total+d, max(s.Longest, d) }

// A Tally sums up pinned events by site. The zero value is empty.
type Tally struct {
	sites Table[Site]
	open  Open
	pins  int
}

func (t *Tally) siteOf(e *events.Event) *Site {
	return t.sites.At(KeyOf(e.Reason, e.Site, e.Holder), func(key Key) Site {
		site := Site{Reason: e.Reason, Remedy: e.Reason.Remedy(), rank: t.sites.Len()}
		if key.Function != e.Site.Function {
			site.Frame.Function = key.Function
			return site
		}
		site.Frame, site.Via, site.Holder, site.Remedy = e.Site, e.Via, e.Holder, cmp.Or(e.Remedy, site.Remedy)
		return site
	})
}

// AddWhole counts a pin of a recording, which has one event for each.
func (t *Tally) AddWhole(e *events.Event) {
	site := t.siteOf(e)
	site.addTime(e.Duration)
	site.Pins++
	t.pins++
	if e.Ongoing {
		site.Ongoing++
	}
}

// Add counts and keeps a pinned event of a stream. It reports whether that is the first at its site.
func (t *Tally) Add(e *events.Event) (first bool) {
	site := t.siteOf(e)
	first, site.Latest = site.Latest == nil, e
	if t.open.End(e) == nil {
		site.Pins++
		t.pins++
	}
	if !e.Ongoing || !t.open.Begin(e) {
		site.addTime(e.Duration)
	}
	return first
}

// Pins returns the number of pins.
func (t *Tally) Pins() int { return t.pins }

// Ongoing yields the first event of each pin of a stream that has not ended.
func (t *Tally) Ongoing() iter.Seq[*events.Event] { return t.open.All() }

// Ranked returns the sites as of now, up to which the pins that go on count. The
// one with the most pinned time comes first.
func (t *Tally) Ranked(now time.Time) []Site {
	ranked := t.sites.Values()
	for e := range t.open.All() {
		site := &ranked[t.siteOf(e).rank]
		site.Ongoing++
		site.addTime(now.Sub(e.Began()))
	}
	slices.SortFunc(ranked, func(a, b Site) int {
		return cmp.Or(cmp.Compare(b.Total, a.Total), cmp.Compare(a.Frame.Function, b.Frame.Function))
	})
	return ranked
}
