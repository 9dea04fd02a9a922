package watch

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/watch/census"
	"github.com/vtdiag/vtdiag/internal/watch/sites"
)

// staleAfter is how long a review may be overdue before its process counts as hung.
const staleAfter = 5 * time.Second

// A board holds the counters of a watch, for any goroutine to read. It outlasts
// its trackers, and never waits for a process. The zero value is empty.
type board struct {
	mu        sync.Mutex
	process   dump.Process
	trackers  int // how many are running
	sites     sites.Table[events.SiteStats]
	durations map[events.Reason]events.Histogram
	seconds   map[events.CarrierState]float64
	brief     BriefPins
	tasks     *events.TaskStats // of a runtime that reports its own
	watch     *events.WatchStats
	findings  []dump.Finding // those of watch, in words
	census    *dump.Dump     // the one behind watch, or nil
	expires   time.Time      // of watch
}

// Process returns the program that was watched last.
func (b *board) Process() dump.Process {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.process
}

func (b *board) counters() events.Stats {
	b.mu.Lock()
	defer b.mu.Unlock()
	stats := events.Stats{
		Sites: b.sites.Values(), PinDurations: maps.Clone(b.durations), CarrierSeconds: maps.Clone(b.seconds),
	}
	if b.tasks != nil {
		tasks := *b.tasks
		tasks.Ended, tasks.SubmitFailed = maps.Clone(tasks.Ended), maps.Clone(tasks.SubmitFailed)
		stats.Tasks = []events.TaskStats{tasks}
	}
	if time.Now().Before(b.expires) {
		stats.Watch = b.watch
	}
	return stats
}

// Findings returns those of the last review, the gravest first.
func (b *board) Findings() []dump.Finding {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.findings)
}

// CensusDump returns the dump of every task from the latest census, with the findings of the census that
// stand, or nil. The caller must not change it.
func (b *board) CensusDump() *dump.Dump {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.census
}

// TakeBriefPins returns and forgets the brief pins of the program that had the most, of those
// whose tracking has ended.
func (b *board) TakeBriefPins() BriefPins {
	b.mu.Lock()
	defer b.mu.Unlock()
	brief := b.brief
	b.brief = BriefPins{}
	return brief
}

func (b *board) keepBrief(brief BriefPins) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if brief.Time > b.brief.Time {
		b.brief = brief
	}
}

func (b *board) addSeconds(seconds map[events.CarrierState]float64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for state, s := range seconds {
		if b.seconds == nil {
			b.seconds = map[events.CarrierState]float64{}
		}
		b.seconds[state] += s
	}
}

func (b *board) open(process dump.Process) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.process = process
	b.trackers++
}

// close forgets what is true only while a tracker runs.
func (b *board) close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.trackers--
	if b.trackers > 0 {
		return
	}
	b.watch, b.census = nil, nil
	for _, site := range b.sites.All() {
		site.Pinned = 0
	}
}

// CountTasks implements [poll.Sink].
func (b *board) CountTasks(name string, lifecycle bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.tasks != nil {
		return
	}
	b.tasks = &events.TaskStats{Name: name, SubmitFailed: map[events.Reason]uint64{events.SubmitRejected: 0}}
	if lifecycle {
		b.tasks.Ended = map[events.Outcome]uint64{events.Ended: 0}
	}
}

func (b *board) count(e *events.Event) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch e.Kind {
	case events.Pinned:
		b.countPin(e)
	case events.SubmitFailed:
		b.tasks.SubmitFailed[e.Reason]++
	case events.Start:
		b.tasks.Started++
	case events.End:
		b.tasks.Ended[e.Outcome]++
		if e.Duration > 0 {
			b.tasks.Duration.Add(e.Duration)
		}
	}
}

func (b *board) countPin(e *events.Event) {
	if b.durations == nil {
		b.sites.Max, b.durations = events.MaxNames, map[events.Reason]events.Histogram{}
	}
	// A metric has labels for only the reason and the function.
	key := sites.Key{Reason: e.Reason, Function: cmp.Or(e.Site.Function, string(events.Unknown))}
	site := b.sites.At(key, func(key sites.Key) events.SiteStats {
		return events.SiteStats{Reason: key.Reason, Site: key.Function}
	})
	durations, known := b.durations[e.Reason]
	if e.Ongoing {
		site.Pins++
		site.Pinned++
	} else {
		site.Pinned--
		durations.Add(e.Duration)
	}
	if !known || !e.Ongoing {
		b.durations[e.Reason] = durations
	}
}

// hasRoomFor reports whether a function may be the value of a label.
func (b *board) hasRoomFor(function string) bool {
	for key := range b.sites.All() {
		if key.Function == function {
			return true
		}
	}
	return !b.sites.IsFull()
}

// show takes the gauges from a review, which holds the pins with their ages, and from the latest census.
// The next poll is due after rest at the earliest.
func (b *board) show(d *dump.Dump, counted census.Result, interval, rest time.Duration) {
	s := &d.Summary
	watch := &events.WatchStats{
		Interval: interval, Threads: s.Threads, Tasks: s.Tasks, Parallelism: s.Parallelism,
		Carriers: s.Carriers, Limit: s.Limit, Queued: s.Queued, Started: s.Started, Census: counted.Stats,
	}
	for _, task := range d.Tasks {
		watch.OldestPin = max(watch.OldestPin, task.Pin.Age)
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	for _, finding := range d.Findings {
		key := keyOf(finding)
		if key.Site != "" && !b.hasRoomFor(key.Site) {
			key.Site = events.Other
		}
		if !slices.Contains(watch.Findings, key) {
			watch.Findings = append(watch.Findings, key)
		}
	}
	b.census = counted.Dump
	b.watch, b.findings, b.expires = watch, d.Findings, time.Now().Add(max(reviewEvery, rest)+staleAfter)
}
