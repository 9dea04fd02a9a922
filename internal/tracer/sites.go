package tracer

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/tasktext"
)

const (
	// maxSites bounds the sites that are told apart. Further ones count as "other".
	maxSites = 10_000
	// maxOpen bounds the ongoing pins, which would pile up if their ends were lost.
	maxOpen = 1 << 18
)

// A Site sums up the pins with one reason at one place.
type Site struct {
	Reason events.Reason
	Frame  events.Frame
	// Holder is the frame with the monitor, or zero. Remedy is that of the first pin.
	Holder events.Frame
	Remedy string
	// Ongoing counts those of the Pins that have not ended.
	Pins, Ongoing  int
	Total, Longest time.Duration
	// Latest is its newest event, if the events came from a stream.
	Latest *events.Event
}

// Place returns the site and its holder, not yet escaped.
func (s *Site) Place() string { return tasktext.Place(s.Frame, s.Holder) }

func (s *Site) add(d time.Duration) { s.Total, s.Longest = s.Total+d, max(s.Longest, d) }

// A siteKey has no file, which only some of a JVM's events name.
type siteKey struct {
	reason     events.Reason
	function   string
	line       int
	holder     string
	holderLine int
}

// Sites sums up pinned events by site. The zero value is empty.
type Sites struct {
	all   []Site
	byKey map[siteKey]int // into all
	open  map[events.PinID]*events.Event
}

// indexOf returns the place of e's site in s.all, and whether it is new.
func (s *Sites) indexOf(e *events.Event) (i int, first bool) {
	if s.byKey == nil {
		s.byKey, s.open = map[siteKey]int{}, map[events.PinID]*events.Event{}
	}
	key := siteKey{e.Reason, e.Site.Function, e.Site.Line, e.Holder.Function, e.Holder.Line}
	i, known := s.byKey[key]
	if !known && len(s.all) >= maxSites {
		e = &events.Event{Reason: e.Reason, Site: events.Frame{Function: events.Other}}
		key = siteKey{reason: e.Reason, function: events.Other}
		i, known = s.byKey[key]
	}
	if !known {
		i, s.byKey[key] = len(s.all), len(s.all)
		s.all = append(s.all, Site{Reason: e.Reason, Frame: e.Site, Holder: e.Holder, Remedy: cmp.Or(e.Remedy, e.Reason.Remedy())})
	}
	return i, !known
}

// AddWhole counts a pin of a recording, which has one event for each.
func (s *Sites) AddWhole(e *events.Event) {
	i, _ := s.indexOf(e)
	site := &s.all[i]
	site.add(e.Duration)
	site.Pins++
	if e.Ongoing {
		site.Ongoing++
	}
}

// Add counts and keeps a pinned event of a stream. It reports whether that is the first at its site.
func (s *Sites) Add(e *events.Event) (first bool) {
	i, first := s.indexOf(e)
	site, id := &s.all[i], e.PinID()
	if site.Latest = e; s.open[id] == nil {
		site.Pins++
	}
	if e.Ongoing && len(s.open) < maxOpen {
		s.open[id] = e
	} else {
		delete(s.open, id)
		site.add(e.Duration)
	}
	return first
}

// Pins returns the number of pins.
func (s *Sites) Pins() int { return countPins(s.all) }

func countPins(sites []Site) (pins int) {
	for _, site := range sites {
		pins += site.Pins
	}
	return pins
}

// Ongoing yields the first event of each pin of a stream that has not ended.
func (s *Sites) Ongoing() iter.Seq[*events.Event] { return maps.Values(s.open) }

// A Ranking lists sites, the one with the most pinned time first.
type Ranking []Site

// Ranked returns the sites as of now, up to which the pins that go on count.
func (s *Sites) Ranked(now time.Time) Ranking {
	ranked := slices.Clone(s.all)
	for _, e := range s.open {
		i, _ := s.indexOf(e)
		ranked[i].Ongoing++
		ranked[i].add(now.Sub(e.Began()))
	}
	slices.SortFunc(ranked, func(a, b Site) int {
		return cmp.Or(cmp.Compare(b.Total, a.Total), cmp.Compare(a.Frame.Function, b.Frame.Function))
	})
	return ranked
}
