// Package evidence saves a dump of every task and the recent events when a finding above info appears.
package evidence

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/events/jfr"
	"github.com/vtdiag/vtdiag/internal/target"
	"github.com/vtdiag/vtdiag/internal/watch"
	"github.com/vtdiag/vtdiag/internal/watch/pace"
	"github.com/vtdiag/vtdiag/internal/watch/sites"
)

const (
	// saveInterval is the least time between two saves for one process, unless the second
	// is for a more severe finding. Other findings that appear meanwhile wait.
	saveInterval = time.Minute
	// gatherTime lets one save cover a burst of findings.
	gatherTime  = 100 * time.Millisecond
	maxEvents   = 2000
	maxOpen     = 20_000
	maxFindings = 64
)

// A keeper keeps the evidence of one process.
type keeper struct {
	folder *Folder
	watch  *watch.Watch
	read   func(ctx context.Context, pid int, all bool) (*dump.Dump, error)
	// news is signalled when a finding appears.
	news chan struct{}

	mu      sync.Mutex
	unsaved *incident      // or nil
	recent  []events.Event // the pins that have ended, and failed submits
	// open has the pins that go on. However old, they may be the cause.
	open sites.Open
}

func newKeeper(f *Folder, w *watch.Watch) *keeper {
	read := func(ctx context.Context, pid int, all bool) (*dump.Dump, error) {
		return target.DumpOptions{All: all, App: f.app}.Dump(ctx, pid)
	}
	return &keeper{folder: f, watch: w, read: read, news: make(chan struct{}, 1), open: sites.Open{Max: maxOpen}}
}

// Keep saves evidence for the findings of w, with its pins and failed submits and those
// of further streams, until stop is called. f may be nil.
func (f *Folder) Keep(ctx context.Context, w *watch.Watch, further ...*events.Stream) (stop func()) {
	if f == nil {
		return func() {}
	}
	k := newKeeper(f, w)
	stopListening := w.Listen(watch.Listener{Finding: k.found})

	ctx, cancel := context.WithCancel(ctx)
	filter := events.Filter{Kinds: []events.Kind{events.Pinned, events.SubmitFailed}}
	sub := events.Subscribe(filter, append(further, w.Stream())...)
	var wg sync.WaitGroup
	wg.Go(func() {
		for e := range sub.Events() {
			k.add(e)
		}
	})
	wg.Go(func() { k.run(ctx) })
	return func() {
		stopListening()
		sub.Close()
		cancel()
		wg.Wait()
	}
}

func (k *keeper) add(e events.Event) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if e.Ongoing {
		if k.open.Begin(&e) && k.unsaved != nil {
			k.unsaved.addLatePin(&e)
		}
		return
	}
	k.open.End(&e)
	k.recent = append(k.recent[max(len(k.recent)-maxEvents+1, 0):], e)
}

// found notes a finding, and what the watch knows as it appears.
func (k *keeper) found(p dump.Process, finding dump.Finding) {
	if finding.Severity == dump.Info {
		return
	}
	gauges, standing := k.watch.Stats().Watch, k.watch.Findings()
	census := k.censusWith(finding)
	k.mu.Lock()
	defer k.mu.Unlock()
	findings := append([]dump.Finding{finding}, standing...)
	if earlier := k.unsaved; earlier != nil {
		census = cmp.Or(census, earlier.census)
		findings = append(findings, earlier.findings...)
		if earlier.appeared.Severity.Compare(finding.Severity) <= 0 {
			finding = earlier.appeared
		}
	}
	findings = mostSevere(findings)
	k.unsaved = &incident{
		time: time.Now(), process: p, findings: findings[:min(len(findings), maxFindings)],
		gauges: gauges, pins: slices.Collect(k.open.All()), appeared: finding, census: census,
	}
	select {
	case k.news <- struct{}{}:
	default:
	}
}

// censusWith returns the dump of the watch's census if a finding has come from that, and else nil.
func (k *keeper) censusWith(finding dump.Finding) *dump.Dump {
	d := k.watch.CensusDump()
	if d == nil || !slices.ContainsFunc(d.Findings, func(f dump.Finding) bool { return f.Kind == finding.Kind }) {
		return nil
	}
	return d
}

// run saves each incident when it is due, until ctx is done.
func (k *keeper) run(ctx context.Context) {
	saved := dump.Info            // the severity of the last save within the interval
	var interval <-chan time.Time // fires when that is over
	for ctx.Err() == nil {
		select {
		case <-k.news:
			pace.Sleep(ctx, gatherTime)
		case <-interval:
			saved = dump.Info
		case <-ctx.Done():
		}
		if severity, ok := k.saveAbove(ctx, saved); ok {
			saved, interval = severity, time.After(saveInterval)
		}
	}
	// What waits at the end is saved too: the process may just have crashed.
	k.saveAbove(ctx, dump.Info)
}

// saveAbove saves the incident that waits, if it is more severe than floor, and returns its severity.
func (k *keeper) saveAbove(ctx context.Context, floor dump.Severity) (severity dump.Severity, ok bool) {
	in, recent := k.takeAbove(floor)
	if in == nil {
		return "", false
	}
	d := k.dumpOf(ctx, in)
	about := fmt.Sprintf("%d-%s", in.process.PID, in.appeared.Kind)
	name, err := k.folder.save(about, d.WriteJSON, func(w io.Writer) error { return writeRecording(w, recent) })
	if err != nil {
		k.watch.Tell(fmt.Sprint("saving evidence: ", err))
	} else {
		k.watch.Tell("saved evidence in " + name + ".json.gz and .jfr")
	}
	return in.appeared.Severity, true
}

// takeAbove returns the incident that waits and the events to save with it, or nil unless it is more severe than floor.
func (k *keeper) takeAbove(floor dump.Severity) (*incident, []events.Event) {
	k.mu.Lock()
	defer k.mu.Unlock()
	in := k.unsaved
	if in == nil || in.appeared.Severity.Compare(floor) >= 0 {
		return nil, nil
	}
	k.unsaved = nil
	recent := slices.Clone(k.recent)
	for _, e := range k.open.OldestFirst() {
		recent = append(recent, *e)
	}
	return in, recent
}

func writeRecording(w io.Writer, all []events.Event) error {
	start := time.Now()
	if len(all) > 0 {
		start = all[0].Began()
	}
	writer := jfr.NewWriter(w, start)
	for i := range all {
		writer.Add(&all[i])
	}
	return writer.Close(time.Now())
}
