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
	siteKey
	Pins int
	// Ongoing counts the pins that had not ended by the end of the trace.
	Ongoing        int
	Total, Longest time.Duration
}

type siteKey struct {
	Reason events.Reason
	Frame  events.Frame
}

// Sites sums up pinned events by site. The zero value is empty.
type Sites struct {
	byKey map[siteKey]*Site
	open  map[taskKey]openPin
}

type taskKey struct {
	pid int
	id  uint64
}

type openPin struct {
	site  *Site
	began time.Time
}

// Add counts a pinned event, and reports whether it is the first at its site.
func (s *Sites) Add(e events.Event) (first bool) {
	if s.byKey == nil {
		s.byKey, s.open = map[siteKey]*Site{}, map[taskKey]openPin{}
	}
	key := siteKey{e.Reason, e.Site}
	if s.byKey[key] == nil && len(s.byKey) >= maxSites {
		key.Frame = events.Frame{Function: "other"}
	}
	site := s.byKey[key]
	if first = site == nil; first {
		site = &Site{siteKey: key}
		s.byKey[key] = site
	}

	task := taskKey{e.PID, e.Task.ID}
	if open := s.open[task]; e.Ongoing || open.site != site {
		site.Pins++
	}
	if e.Ongoing && len(s.open) < maxOpen {
		s.open[task] = openPin{site, e.Time.Add(-e.Duration)}
	} else {
		delete(s.open, task)
		site.add(e.Duration)
	}
	return first
}

func (s *Site) add(d time.Duration) { s.Total, s.Longest = s.Total+d, max(s.Longest, d) }

// Close counts the time of the pins that are still going on at end.
func (s *Sites) Close(end time.Time) {
	for _, open := range s.open {
		open.site.Ongoing++
		open.site.add(end.Sub(open.began))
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
