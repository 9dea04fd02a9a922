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

// next waits until the watch has gauges other than last, and returns a snapshot. Taken at that
// moment, its gauges agree with its pins. If no new gauges come in time, the snapshot has the old ones.
func (w *monitor) next(ctx context.Context, last *events.WatchStats) *snapshot {
	const checkPeriod, maxWait = 50 * time.Millisecond, 1500 * time.Millisecond
	ctx, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	gauges := last
	for gauges == last && pace.Sleep(ctx, checkPeriod) {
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
		s.pinned = append(s.pinned, sites.TaskOf(e, now))
	}
	slices.SortFunc(s.pinned, compareIDs)
	if d := w.mounted; d != nil {
		s.dumped = d.Time
		s.notes = append(s.notes, d.Notes...)
		s.others = slices.DeleteFunc(slices.Clone(d.Tasks), func(task dump.Task) bool {
			_, pinned := slices.BinarySearchFunc(s.pinned, task, compareIDs)
			return pinned
		})
	}
	if gauges != nil {
		s.findings = w.Findings()
	}
	return s
}

func compareIDs(a, b dump.Task) int { return cmp.Compare(a.ID, b.ID) }
