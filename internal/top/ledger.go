package top

import (
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/tracer"
)

// A ledger turns pinned events into what is true at a moment. The zero value is empty.
type ledger struct {
	totals tracer.Sites
	open   map[pinKey]*events.Event
	latest map[siteKey]*events.Event
}

// A pinKey has the beginning, as a JVM can report a task's pin while its next goes on.
type pinKey struct {
	task  uint64
	began int64
}

type siteKey struct {
	reason   events.Reason
	function string
	line     int
}

func siteKeyOf(reason events.Reason, f events.Frame) siteKey {
	return siteKey{reason, f.Function, f.Line}
}

// A site is a sum that includes the pins that go on.
type site struct {
	tracer.Site
	// latest is its newest event. It is nil for the site that stands for all others.
	latest *events.Event
}

func (l *ledger) add(e *events.Event) {
	if l.open == nil {
		l.open, l.latest = map[pinKey]*events.Event{}, map[siteKey]*events.Event{}
	}
	if key := siteKeyOf(e.Reason, e.Site); l.totals.Add(*e) || l.latest[key] != nil {
		l.latest[key] = e
	}
	if key := (pinKey{e.Task.ID, e.Began().UnixNano()}); e.Ongoing {
		l.open[key] = e
	} else {
		delete(l.open, key)
	}
}

func (l *ledger) pinned(now time.Time) []dump.Task {
	tasks := make([]dump.Task, 0, len(l.open))
	for _, e := range l.open {
		tasks = append(tasks, taskOf(e, now))
	}
	return tasks
}

func taskOf(e *events.Event, now time.Time) dump.Task {
	age := e.Duration
	if e.Ongoing {
		age = now.Sub(e.Began())
	}
	return dump.Task{
		ID: e.Task.ID, Identity: dump.Identity{Name: e.Task.Name}, Mounted: true, Carrier: e.Carrier,
		Pin:    &dump.Pin{Reason: e.Reason, BlockedOn: e.BlockedOn, Site: e.Site, Age: age, AtLeast: e.AtLeast},
		Labels: e.Labels, Stack: e.Stack, CreatedBy: e.CreatedBy,
	}
}

func (l *ledger) sites(now time.Time) []site {
	ranked := l.totals.Ranked()
	sites, byKey := make([]site, len(ranked)), make(map[siteKey]*site, len(ranked))
	for i, sum := range ranked {
		key := siteKeyOf(sum.Reason, sum.Frame)
		sites[i], byKey[key] = site{*sum, l.latest[key]}, &sites[i]
	}
	for _, e := range l.open {
		s, age := byKey[siteKeyOf(e.Reason, e.Site)], now.Sub(e.Began())
		if s == nil {
			s = byKey[siteKey{reason: e.Reason, function: events.Other}]
		}
		s.Ongoing, s.Total, s.Longest = s.Ongoing+1, s.Total+age, max(s.Longest, age)
	}
	return sites
}
