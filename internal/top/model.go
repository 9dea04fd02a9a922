package top

import (
	"context"
	"fmt"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/render/printable"
	"github.com/vtdiag/vtdiag/internal/target"
	"github.com/vtdiag/vtdiag/internal/watch/pace"
)

const listEvery = 2 * time.Second

// A model is the state of the screen. All that can wait for a process is a
// command, and comes back as a message.
type model struct {
	ctx           context.Context
	opts          Options
	style         printable.Style
	jobs          jobs
	width, height int

	survey    target.Survey
	processes table
	listing   *listedMsg // nil before the first
	// live is nil while the processes are shown, and pager unless it covers live.
	live  *live
	pager *pager
	// typing says that keys go to the filter.
	typing bool
	saving bool
	// status stands in for the list of keys until the next one is pressed.
	status string

	ending *Ending
	err    error
}

// live is the state of the view of one process.
type live struct {
	monitor *monitor
	ctx     context.Context
	stop    func()

	// shown falls behind latest while the view is paused.
	latest, shown moment
	paused        bool
	tasks, sites  table
	onSites       bool
}

// A moment is a snapshot, and the thread counts that led up to it.
type moment struct {
	*snapshot
	samples []sample
}

type (
	listDueMsg struct{}
	listedMsg  struct {
		target.Census
		err error
	}
	snapshotMsg struct {
		of *live
		*snapshot
	}
	endedMsg struct {
		of  *live
		err error
	}
	savedMsg struct {
		name string
		err  error
	}
)

func newModel(ctx context.Context, opts Options) *model {
	return &model{ctx: ctx, opts: opts, style: printable.Style(opts.Color), processes: newProcessTable()}
}

func (m *model) Init() tea.Cmd {
	if m.opts.PID != 0 {
		return m.attach(m.opts.PID)
	}
	return m.list
}

// list is never run twice at once, since its result is what leads to the next.
func (m *model) list() tea.Msg {
	census, err := m.survey.Take()
	return listedMsg{census, err}
}

func (m *model) listLater() tea.Msg {
	pace.Sleep(m.ctx, listEvery)
	return listDueMsg{}
}

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) { return m, m.update(msg) }

func (m *model) update(msg tea.Msg) tea.Cmd {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		m.width, m.height = msg.Width, msg.Height
	case tea.KeyPressMsg:
		return m.press(msg)
	case tea.PasteMsg:
		m.addToFilter(msg.Content)
	case listDueMsg:
		if m.live != nil {
			return m.listLater
		}
		return m.list
	case listedMsg:
		if m.listing, m.err = &msg, msg.err; m.err != nil {
			return tea.Quit
		}
		m.processes.set(processRows(msg.Readable))
		return m.listLater
	case snapshotMsg:
		if msg.of == m.live {
			m.live.take(msg.snapshot)
			return m.live.await()
		}
	case endedMsg:
		if msg.of == m.live {
			return m.end(msg.err)
		}
	case savedMsg:
		if m.saving, m.status = false, "Saved "+msg.name; msg.err != nil {
			m.fail(fmt.Errorf("not saved: %w", msg.err))
		}
	}
	return nil
}

func (m *model) fail(err error) { m.status = m.style.Alarm(printable.String(err.Error())) }

func (m *model) attach(pid int) tea.Cmd {
	empty := moment{snapshot: new(snapshot)}
	l := &live{monitor: newMonitor(pid, m.opts.Watching), latest: empty, shown: empty, tasks: newTaskTable(), sites: newSiteTable()}
	l.ctx, l.stop = context.WithCancel(m.ctx)
	m.live = l
	return tea.Batch(m.jobs.add(func() tea.Msg { return endedMsg{l, l.monitor.run(l.ctx)} }), l.await())
}

func (m *model) detach() {
	m.live.stop()
	m.live, m.pager, m.typing = nil, nil, false
}

// end deals with a watch that has ended without the user's doing.
func (m *model) end(err error) tea.Cmd {
	switch l := m.live; {
	case m.ctx.Err() != nil:
	case err == nil:
		m.ending = &Ending{l.monitor.pid, l.latest.findings}
	case m.opts.PID == 0:
		m.detach()
		m.fail(err)
		return nil
	default:
		m.err = err
	}
	return tea.Quit
}

func (m *model) save() tea.Cmd {
	if m.saving {
		return nil
	}
	m.saving = true
	pid := m.live.monitor.pid
	return m.jobs.add(func() tea.Msg {
		name, err := saveDump(m.ctx, pid)
		return savedMsg{name, err}
	})
}

func (l *live) await() tea.Cmd {
	last := l.latest.gauges
	return func() tea.Msg { return snapshotMsg{l, l.monitor.next(l.ctx, last)} }
}

func (l *live) take(s *snapshot) {
	if last := l.latest; s.gauges == nil { // what was seen last may be why it hangs, or is about to end
		s.findings, s.pinned, s.others, s.sites = last.findings, last.pinned, last.others, last.sites
	}
	l.latest = moment{s, withSample(l.latest.samples, s.time, s.gauges)}
	l.refresh()
}

// withSample leaves samples as they are, which a paused view may still show.
func withSample(samples []sample, now time.Time, gauges *events.WatchStats) []sample {
	if gauges == nil {
		return samples
	}
	return slices.Concat(samples[max(len(samples)-maxSamples+1, 0):], []sample{{now, gauges.Threads}})
}

func (l *live) refresh() {
	if !l.paused {
		l.shown = l.latest
		l.tasks.set(taskRows(l.shown.snapshot))
		l.sites.set(siteRows(l.shown.snapshot))
	}
}

// table returns the table that keys act on.
func (m *model) table() *table {
	switch {
	case m.live == nil:
		return &m.processes
	case m.live.onSites:
		return &m.live.sites
	default:
		return &m.live.tasks
	}
}
