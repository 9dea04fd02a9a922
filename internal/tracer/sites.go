package tracer

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/vtdiag/vtdiag/events"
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
	Pins   int
	// Ongoing counts the pins that had not ended by the end of the trace.
	Ongoing        int
	Total, Longest time.Duration
}

// A siteKey has no file, which only some of a JVM's events name.
type siteKey struct {
	reason   events.Reason
	function string
	line     int
}

// Sites sums up pinned events by site. The zero value is empty.
type Sites struct {
	byKey map[siteKey]*Site
	open  map[pinKey]*Site
}

type pinKey struct {
	pid   int
	id    uint64
	began int64
}

// site returns the site of e, and whether it is new.
func (s *Sites) site(e *events.Event) (site *Site, first bool) {
	if s.byKey == nil {
		s.byKey, s.open = map[siteKey]*Site{}, map[pinKey]*Site{}
	}
	key := siteKey{e.Reason, e.Site.Function, e.Site.Line}
	site, frame := s.byKey[key], e.Site
	if site == nil && len(s.byKey) >= maxSites {
		frame, key = events.Frame{Function: events.Other}, siteKey{reason: e.Reason, function: events.Other}
		site = s.byKey[key]
	}
	if first = site == nil; first {
		site = &Site{Reason: e.Reason, Frame: frame}
		s.byKey[key] = site
	}
	return site, first
}

// AddWhole counts a pin of a recording, which has one event for each.
func (s *Sites) AddWhole(e *events.Event) {
	site, _ := s.site(e)
	site.add(e.Duration)
	if site.Pins++; e.Ongoing {
		site.Ongoing++
	}
}

// Add counts a pinned event of a stream, and reports whether it is the first at its site.
func (s *Sites) Add(e events.Event) (first bool) {
	site, first := s.site(&e)
	task := pinKey{e.PID, e.Task.ID, e.Began().UnixNano()}
	if s.open[task] == nil {
		site.Pins++
	}
	if e.Ongoing && len(s.open) < maxOpen {
		s.open[task] = site
	} else {
		delete(s.open, task)
		site.add(e.Duration)
	}
	return first
}

func (s *Site) add(d time.Duration) { s.Total, s.Longest = s.Total+d, max(s.Longest, d) }

// Close counts the time of the pins that are still going on at end.
func (s *Sites) Close(end time.Time) {
	for pin, site := range s.open {
		site.Ongoing++
		site.add(end.Sub(time.Unix(0, pin.began)))
	}
	clear(s.open)
}

// Pins returns the number of pins.
func (s *Sites) Pins() int {
	n := 0
	for _, site := range s.byKey {
		n += site.Pins
	}
	return n
}

// Ranked returns the sites, the one with the most pinned time first.
func (s *Sites) Ranked() []*Site {
	return slices.SortedFunc(maps.Values(s.byKey), func(a, b *Site) int {
		return cmp.Or(cmp.Compare(b.Total, a.Total), cmp.Compare(a.Frame.Function, b.Frame.Function))
	})
}
