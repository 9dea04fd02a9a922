package pin

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
)

const (
	reviewEvery = time.Second
	// forgetAfter is how long a finding must be absent to be announced again.
	forgetAfter = 10 * time.Minute
)

// review is the state of a tracker's look at the program as a whole.
type review struct {
	reviewed  time.Time
	history   dump.History
	announced map[findingKey]time.Time // when each was last true
}

type findingKey struct {
	kind dump.FindingKind
	site string
}

// reviewIfDue diagnoses the program once a second, and announces what is new.
func (t *Tracker) reviewIfDue(ctx context.Context, now time.Time) {
	if now.Sub(t.reviewed) < reviewEvery {
		return
	}
	t.reviewed = now
	summary, findings := t.source.Review(ctx)
	d := t.snapshot(now, summary)
	d.Diagnose()
	t.history.Diagnose(d)
	d.Findings = append(d.Findings, findings...)

	if t.announced == nil {
		t.announced = map[findingKey]time.Time{}
	}
	maps.DeleteFunc(t.announced, func(_ findingKey, last time.Time) bool { return now.Sub(last) > forgetAfter })
	for _, finding := range d.Findings {
		key := findingKey{finding.Kind, finding.Site}
		if _, known := t.announced[key]; !known && t.Found != nil {
			t.Found(t.process, finding)
		}
		t.announced[key] = now
	}
}

// snapshot returns the reported pins, with their ages, as a dump.
func (t *Tracker) snapshot(now time.Time, summary dump.Summary) *dump.Dump {
	d := &dump.Dump{Time: now, Process: t.process, Summary: summary}
	var pinned []*entry
	for _, e := range t.entries {
		if e.state != "" && d.Summary.Carriers != nil {
			d.Summary.Carriers[events.Running]--
			d.Summary.Carriers[e.state]++
		}
		if e.pin != nil {
			pinned = append(pinned, e)
		}
	}
	slices.SortFunc(pinned, func(a, b *entry) int { return cmp.Compare(a.hold.Task, b.hold.Task) })
	pins := make([]dump.Pin, len(pinned))
	d.Tasks = make([]dump.Task, len(pinned))
	for i, e := range pinned {
		p := e.pin
		pins[i] = dump.Pin{Reason: p.Reason, BlockedOn: p.BlockedOn, Site: p.Site, Age: now.Sub(e.since), AtLeast: p.AtLeast}
		d.Tasks[i] = dump.Task{ID: p.Task.ID, Mounted: true, Carrier: p.Carrier, Pin: &pins[i]}
	}
	return d
}
