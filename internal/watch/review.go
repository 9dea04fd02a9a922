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
	started   time.Time
	reviewed  time.Time
	polls     int // since then
	history   diagnose.History
	announced map[events.FindingKey]time.Time // when each was last true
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
	t.addPins(d, now)
	t.watch.addSeconds(t.closePage())
	if d.Summary.MaxCarriers > 0 {
		d.Pressure = t.pressure()
	}
	t.history.Diagnose(d)
	t.watch.show(d, interval, max(rest, interval))

	if t.announced == nil {
		t.announced = map[events.FindingKey]time.Time{}
	}
	maps.DeleteFunc(t.announced, func(_ events.FindingKey, last time.Time) bool {
		return now.Sub(last) > forgetAfter
	})
	for _, finding := range d.Findings {
		key := keyOf(finding)
		if _, known := t.announced[key]; !known {
			t.watch.announce(t.process, finding)
		}
		t.announced[key] = now
	}
}

// addPins completes a source's review with the reported pins and their ages.
func (t *tracker) addPins(d *dump.Dump, now time.Time) {
	d.Time, d.Process = now, t.process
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
		pins[i] = *e.cause
		pins[i].Age, pins[i].AtLeast = now.Sub(e.since), p.AtLeast
		d.Tasks[i] = dump.Task{ID: p.Task.ID, Mounted: true, Carrier: p.Carrier, Pin: &pins[i]}
	}
}

func keyOf(f dump.Finding) events.FindingKey {
	return events.FindingKey{Kind: string(f.Kind), Site: f.Site}
}
