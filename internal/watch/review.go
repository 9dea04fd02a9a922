package watch

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/diagnose"
)

const (
	reviewEvery = time.Second
	// forgetAfter is how long a finding must be absent to be announced again.
	forgetAfter = 10 * time.Minute
)

// review is the state of a tracker's look at the program as a whole.
type review struct {
	started  time.Time
	reviewed time.Time
	polls    int // since the last review
	history  diagnose.History
	// announced says when each finding that has been announced was last true.
	announced map[events.FindingKey]time.Time
}

// reviewIfDue diagnoses the program once a second, and announces what is new.
func (t *tracker) reviewIfDue(ctx context.Context, now time.Time, rest time.Duration) {
	t.polls++
	if now.Sub(t.reviewed) < reviewEvery {
		return
	}
	interval := min(now.Sub(t.reviewed), now.Sub(t.started)) / time.Duration(t.polls)
	t.reviewed, t.polls = now, 0
	d := t.source.Review(ctx)
	t.App.Dump(d)
	d.Time, d.Process = now, t.process
	t.countPinnedCarriers(d.Summary.Carriers)
	pinned := t.pinnedTasks(now)
	d.Tasks = withPins(d.Tasks, pinned)
	t.watch.addSeconds(t.closePage())
	if d.Summary.MaxCarriers > 0 {
		d.Pressure = t.pressure()
	}
	t.history.Diagnose(d)
	d.Tasks = pinned
	counted := t.latestCensus(now)
	d.Findings = append(d.Findings, counted.Findings...)
	slices.SortStableFunc(d.Findings, func(a, b dump.Finding) int { return a.Severity.Compare(b.Severity) })
	t.watch.show(d, counted, interval, max(rest, interval))
	t.announceNew(d.Findings, now)
}

// announceNew announces the findings that have not been true lately, or have become more severe.
func (t *tracker) announceNew(findings []dump.Finding, now time.Time) {
	if t.announced == nil {
		t.announced = map[events.FindingKey]time.Time{}
	}
	maps.DeleteFunc(t.announced, func(_ events.FindingKey, last time.Time) bool {
		return now.Sub(last) > forgetAfter
	})
	for _, finding := range findings {
		if !t.wasAnnounced(finding) {
			t.watch.announce(t.process, finding)
		}
		t.announced[keyOf(finding)] = now
	}
}

// wasAnnounced reports whether a finding has been announced, with its severity or a higher one.
func (t *tracker) wasAnnounced(finding dump.Finding) bool {
	for _, severity := range []dump.Severity{dump.Critical, dump.Warning, dump.Info} {
		key := keyOf(finding)
		key.Severity = string(severity)
		if _, known := t.announced[key]; known && severity.Compare(finding.Severity) <= 0 {
			return true
		}
	}
	return false
}

// countPinnedCarriers corrects a source's count of carriers, which has each hold as running.
func (t *tracker) countPinnedCarriers(carriers map[events.CarrierState]int) {
	if carriers == nil {
		return
	}
	for _, e := range t.entries {
		if e.state != "" {
			carriers[events.Running]--
			carriers[e.state]++
		}
	}
}

// pinnedTasks returns the reported pins that go on, with their ages.
func (t *tracker) pinnedTasks(now time.Time) []dump.Task {
	var open []*openPin
	for _, e := range t.entries {
		if e.pin != nil {
			open = append(open, e.pin)
		}
	}
	for _, paused := range t.paused {
		open = append(open, paused.pin)
	}
	slices.SortFunc(open, func(a, b *openPin) int {
		return cmp.Or(cmp.Compare(a.Task.ID, b.Task.ID), a.since.Compare(b.since))
	})
	// A loop that waits at two sites holds only one carrier.
	open = slices.CompactFunc(open, func(a, b *openPin) bool { return a.Task.ID == b.Task.ID && a.Carrier == b.Carrier })
	pins, tasks := make([]dump.Pin, len(open)), make([]dump.Task, len(open))
	for i, pin := range open {
		pins[i] = *pin.cause
		pins[i].Age, pins[i].AtLeast = now.Sub(pin.since), pin.AtLeast
		tasks[i] = dump.Task{ID: pin.Task.ID, Mounted: true, Carrier: pin.Carrier, Pin: &pins[i]}
	}
	return tasks
}

// withPins joins the tracker's pinned tasks with the mounted tasks that a source may have listed.
// Only the tracker's pins count, since the source's may be ignored or under the threshold.
func withPins(listed, pinned []dump.Task) []dump.Task {
	if len(listed) == 0 {
		return pinned
	}
	tasks := slices.Clone(pinned)
	indexByID := map[uint64]int{}
	for i, task := range tasks {
		indexByID[task.ID] = i
	}
	for _, task := range listed {
		if i, ok := indexByID[task.ID]; ok {
			task.Pin = tasks[i].Pin
			tasks[i] = task
		} else {
			task.Pin = nil
			tasks = append(tasks, task)
		}
	}
	return tasks
}

func keyOf(f dump.Finding) events.FindingKey {
	return events.FindingKey{Kind: string(f.Kind), Site: f.Site, Severity: string(f.Severity)}
}
