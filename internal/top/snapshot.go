package top

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/watch/pace"
	"github.com/vtdiag/vtdiag/internal/watch/sites"
)

// A snapshot is a process at one moment.
type snapshot struct {
	time    time.Time
	process dump.Process
	// gauges is nil until the process has been read, and while it does not answer.
	gauges   *events.WatchStats
	findings []dump.Finding
	notes    []string
	pinned   []dump.Task
	// others are the remaining mounted tasks, as of dumped. That is zero without a dump.
	others []dump.Task
	dumped time.Time
	sites  []sites.Site
}

// next returns a snapshot just after the tracker has replaced the last gauges,
// so that those agree with the pins, or else when that is overdue.
func (w *monitor) next(ctx context.Context, last *events.WatchStats) *snapshot {
	const lookEvery, overdue = 50 * time.Millisecond, 1500 * time.Millisecond
	ctx, cancel := context.WithTimeout(ctx, overdue)
	defer cancel()
	gauges := last
	for gauges == last && pace.Sleep(ctx, lookEvery) {
		gauges = w.Stats().Watch
	}
	return w.snapshot(time.Now(), gauges)
}

func (w *monitor) snapshot(now time.Time, gauges *events.WatchStats) *snapshot {
	w.mu.Lock()
	defer w.mu.Unlock()
	s := &snapshot{
		time: now, process: w.Process(), gauges: gauges, notes: slices.Clone(w.notes),
		sites: w.sites.Ranked(now),
	}
	for e := range w.sites.Ongoing() {
		s.pinned = append(s.pinned, taskOf(e, now))
	}
	slices.SortFunc(s.pinned, func(a, b dump.Task) int { return cmp.Compare(a.ID, b.ID) })
	if d := w.mounted; d != nil {
		s.dumped, s.notes = d.Time, append(s.notes, d.Notes...)
		s.others = slices.DeleteFunc(slices.Clone(d.Tasks), func(task dump.Task) bool {
			_, pinned := slices.BinarySearchFunc(s.pinned, task.ID, func(t dump.Task, id uint64) int { return cmp.Compare(t.ID, id) })
			return pinned
		})
	}
	if gauges != nil {
		s.findings = w.Findings()
	}
	return s
}

// taskOf returns the task of a pinned event as of now.
func taskOf(e *events.Event, now time.Time) dump.Task {
	age := e.Duration
	if e.Ongoing {
		age = now.Sub(e.Began())
	}
	return dump.Task{
		ID: e.Task.ID, Identity: dump.Identity{Name: e.Task.Name}, Mounted: true, Carrier: e.Carrier,
		Pin: &dump.Pin{
			Reason: e.Reason, BlockedOn: e.BlockedOn, Site: e.Site, Holder: e.Holder, Remedy: e.Remedy,
			Age: age, AtLeast: e.AtLeast,
		},
		Labels: e.Labels, Stack: e.Stack, CreatedBy: e.CreatedBy,
	}
}
