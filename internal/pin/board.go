package pin

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
)

// staleAfter is how long a review may be overdue before its process counts as hung.
const staleAfter = 5 * time.Second

// A Board holds the counters of one process, for any goroutine to read. It
// outlasts its trackers, and never waits for the process. The zero value is empty.
type Board struct {
	mu        sync.Mutex
	process   dump.Process
	sites     []events.SiteStats
	index     map[siteKey]int // into sites
	durations map[events.Reason]events.Histogram
	seconds   map[events.CarrierState]float64
	brief     BriefPins
	tasks     *events.TaskStats // of a runtime that reports its own
	watch     *events.WatchStats
	findings  []dump.Finding // those of watch, in words
	expires   time.Time      // of watch
}

type siteKey struct {
	reason   events.Reason
	function string
}

// Process returns the program that was watched last.
func (b *Board) Process() dump.Process {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.process
}

// Stats returns the counters. The caller must not change what Watch points to.
func (b *Board) Stats() events.Stats {
	b.mu.Lock()
	defer b.mu.Unlock()
	stats := events.Stats{Sites: slices.Clone(b.sites), PinDurations: maps.Clone(b.durations), CarrierSeconds: maps.Clone(b.seconds)}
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
func (b *Board) Findings() []dump.Finding {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.findings)
}

// TakeBriefPins returns and forgets the brief pins of the watch that had the most, of those that have ended.
func (b *Board) TakeBriefPins() BriefPins {
	b.mu.Lock()
	defer b.mu.Unlock()
	brief := b.brief
	b.brief = BriefPins{}
	return brief
}

func (b *Board) keepBrief(brief BriefPins) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if brief.Time > b.brief.Time {
		b.brief = brief
	}
}

func (b *Board) addSeconds(seconds map[events.CarrierState]float64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for state, s := range seconds {
		if b.seconds == nil {
			b.seconds = map[events.CarrierState]float64{}
		}
		b.seconds[state] += s
	}
}

func (b *Board) open(process dump.Process) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.process = process
}

// close forgets what is true only while a tracker runs.
func (b *Board) close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.watch = nil
	for i := range b.sites {
		b.sites[i].Pinned = 0
	}
}

// CountTasks makes b count failed submits, and with lifecycle starts and ends
// too, all under one name. Until then it has no such counters.
func (b *Board) CountTasks(name string, lifecycle bool) {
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

func (b *Board) count(e *events.Event) {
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
		if b.tasks.Ended[e.Outcome]++; e.Duration > 0 {
			b.tasks.Duration.Add(e.Duration)
		}
	}
}

func (b *Board) countPin(e *events.Event) {
	site := b.site(siteKey{e.Reason, cmp.Or(e.Site.Function, string(events.Unknown))})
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

func (b *Board) site(key siteKey) *events.SiteStats {
	if b.index == nil {
		b.index, b.durations = map[siteKey]int{}, map[events.Reason]events.Histogram{}
	}
	if _, ok := b.index[key]; !ok && len(b.sites) >= events.MaxNames {
		key.function = events.Other
	}
	i, ok := b.index[key]
	if !ok {
		i, b.index[key] = len(b.sites), len(b.sites)
		b.sites = append(b.sites, events.SiteStats{Reason: key.reason, Site: key.function})
	}
	return &b.sites[i]
}

// show takes the gauges from a review, which holds the pins with their ages.
// The next poll is due after rest at the earliest.
func (b *Board) show(d *dump.Dump, interval, rest time.Duration) {
	s := &d.Summary
	watch := &events.WatchStats{
		Interval: interval, Threads: s.Threads, Tasks: s.Tasks, Parallelism: s.Parallelism, Carriers: s.Carriers, Limit: s.Limit, Queued: s.Queued,
	}
	for _, task := range d.Tasks {
		watch.OldestPin = max(watch.OldestPin, task.Pin.Age)
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	for _, finding := range d.Findings {
		key := keyOf(finding)
		if key.Site != "" && !slices.ContainsFunc(b.sites, func(s events.SiteStats) bool { return s.Site == key.Site }) && len(b.sites) >= events.MaxNames {
			key.Site = events.Other
		}
		if !slices.Contains(watch.Findings, key) {
			watch.Findings = append(watch.Findings, key)
		}
	}
	b.watch, b.findings, b.expires = watch, d.Findings, time.Now().Add(max(reviewEvery, rest)+staleAfter)
}
