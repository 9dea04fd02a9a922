package top

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/pin"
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
	sites  []site
}

// next returns a snapshot just after the tracker has replaced the last gauges,
// so that those agree with the pins, or else when that is overdue.
func (w *watch) next(ctx context.Context, last *events.WatchStats) *snapshot {
	const lookEvery, overdue = 50 * time.Millisecond, 1500 * time.Millisecond
	ctx, cancel := context.WithTimeout(ctx, overdue)
	defer cancel()
	gauges := last
	for gauges == last && pin.Sleep(ctx, lookEvery) {
		gauges = w.opts.Board.Stats().Watch
	}
	return w.snapshot(time.Now(), gauges)
}

func (w *watch) snapshot(now time.Time, gauges *events.WatchStats) *snapshot {
	w.mu.Lock()
	defer w.mu.Unlock()
	s := &snapshot{
		time: now, process: w.opts.Board.Process(), gauges: gauges, notes: slices.Clone(w.notes),
		pinned: w.ledger.pinned(now), sites: w.ledger.sites(now),
	}
	slices.SortFunc(s.pinned, func(a, b dump.Task) int { return cmp.Compare(a.ID, b.ID) })
	if d := w.mounted; d != nil {
		s.dumped, s.notes = d.Time, append(s.notes, d.Notes...)
		s.others = slices.DeleteFunc(slices.Clone(d.Tasks), func(task dump.Task) bool {
			_, pinned := slices.BinarySearchFunc(s.pinned, task.ID, func(t dump.Task, id uint64) int { return cmp.Compare(t.ID, id) })
			return pinned
		})
	}
	if trouble := w.trouble.Load(); gauges == nil && trouble != nil {
		s.notes = append(s.notes, *trouble)
	} else if gauges != nil {
		w.answered.Store(true)
		w.reword(s)
		s.findings = w.findings(gauges.Findings)
	}
	return s
}

// findings puts long pins last, where they cannot push starvation or a deadlock off the screen.
func (w *watch) findings(keys []events.FindingKey) []dump.Finding {
	var grave, long []dump.Finding
	for _, key := range keys {
		if f, ok := w.wording[key]; f.Kind == dump.LongPin {
			long = append(long, f)
		} else if ok {
			grave = append(grave, f)
		}
	}
	return append(grave, long...)
}

// reword brings the findings' counts and ages up to date. The tracker says which
// findings hold, but words each only when it appears.
func (w *watch) reword(s *snapshot) {
	g := s.gauges
	d := &dump.Dump{Time: s.time, Process: s.process, Tasks: s.pinned, Summary: dump.Summary{
		Threads: g.Threads, Carriers: g.Carriers, Parallelism: g.Parallelism, Queued: g.Queued, Limit: g.Limit,
	}}
	d.Diagnose()
	w.history.Diagnose(d)
	d.FindStarvation()
	for _, f := range slices.Backward(d.Findings) { // of two with one key, the first is the graver
		w.wording[keyOf(f)] = f
	}
}

func keyOf(f dump.Finding) events.FindingKey {
	return events.FindingKey{Kind: string(f.Kind), Site: f.Site}
}
