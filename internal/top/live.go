package top

import (
	"context"
	"slices"

	tea "charm.land/bubbletea/v2"
)

// live is the state of the view of one process.
type live struct {
	monitor *monitor
	ctx     context.Context
	stop    context.CancelFunc

	// shown falls behind latest while the view is paused.
	latest, shown moment
	paused        bool
	tables        [tabCount]table
	tab           tab
	// isExamining says that the user waits for a report.
	isExamining bool
}

// A tab is one of the tables of a live view.
type tab int

const (
	tasksTab tab = iota
	sitesTab
	waitsTab
	tabCount
)

func (t tab) String() string { return [tabCount]string{"Tasks", "Sites", "Waits"}[t] }

func (t tab) next() tab { return (t + 1) % tabCount }

// A moment is a snapshot, and the counts of threads and of tasks that led up to it.
type moment struct {
	*snapshot
	samples  []sample
	censuses censuses
}

func newLive(ctx context.Context, monitor *monitor) *live {
	empty := moment{snapshot: new(snapshot)}
	l := &live{monitor: monitor, latest: empty, shown: empty}
	l.tables = [tabCount]table{tasksTab: newTaskTable(), sitesTab: newSiteTable(), waitsTab: newWaitTable()}
	l.ctx, l.stop = context.WithCancel(ctx)
	return l
}

// watch is the job that lasts until the process ends or the view is stopped.
func (l *live) watch() tea.Msg { return endedMsg{l, l.monitor.run(l.ctx)} }

// nextSnapshot returns the job that waits for the snapshot after the latest.
func (l *live) nextSnapshot() job {
	last := l.latest.gauges
	return func() tea.Msg { return snapshotMsg{l, l.monitor.next(l.ctx, last)} }
}

// add makes s the latest snapshot.
func (l *live) add(s *snapshot) {
	samples, censuses := l.latest.samples, l.latest.censuses
	if s.gauges == nil {
		// The process does not answer. What was seen last may be the reason, so it stays on the screen.
		last := l.latest
		s.findings, s.pinned, s.others, s.sites = last.findings, last.pinned, last.others, last.sites
	} else {
		// This makes a copy, since a paused view may still show the old samples.
		kept := samples[max(len(samples)-maxSamples+1, 0):]
		samples = slices.Concat(kept, []sample{{s.time, s.gauges.Threads}})
		censuses = censuses.with(s.gauges.Census)
	}
	l.latest = moment{s, samples, censuses}
	l.refresh()
}

// refresh shows the latest snapshot, unless the view is paused.
func (l *live) refresh() {
	if l.paused {
		return
	}
	l.shown = l.latest
	l.tables[tasksTab].set(taskRows(l.shown.snapshot))
	l.tables[sitesTab].set(siteRows(l.shown.snapshot))
	l.tables[waitsTab].set(waitRows(l.shown.censuses))
}
