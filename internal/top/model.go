package top

import (
	"context"
	"fmt"
	"slices"
	"time"

	"charm.land/bubbles/v2/textinput"
	tea "charm.land/bubbletea/v2"

	"github.com/vtdiag/vtdiag/internal/render/printable"
	"github.com/vtdiag/vtdiag/internal/target"
	"github.com/vtdiag/vtdiag/internal/watch/pace"
)

const listPeriod = 2 * time.Second

// A job is work that may have to wait. Its result comes back to the model as a message.
type job func() tea.Msg

// A model is the state of the screen. Its methods never wait.
type model struct {
	ctx           context.Context
	opts          Options
	start         func(job)
	style         printable.Style
	width, height int

	survey    target.Survey
	processes table
	// census is the latest list of processes, and nil before the first.
	census *target.Census
	// live is nil while the processes are shown.
	live *live
	// pager is nil unless a page covers live.
	pager *pager
	// filter edits the table's filter. It gets the keys while it has the focus.
	filter textinput.Model
	saving bool
	// status stands in for the list of keys until the next one is pressed.
	status string

	ending *Ending
	err    error
}

// These are the results of jobs. One that names a view is dropped if the user has left that view.
type (
	listDueMsg struct{}
	listedMsg  struct {
		census target.Census
		err    error
	}
	snapshotMsg struct {
		view     *live
		snapshot *snapshot
	}
	endedMsg struct {
		view *live
		err  error
	}
	reportMsg struct {
		view   *live
		report string
		err    error
	}
	savedMsg struct {
		name string
		err  error
	}
)

// newModel returns a model that passes its jobs to start.
func newModel(ctx context.Context, opts Options, start func(job)) *model {
	return &model{
		ctx:       ctx,
		opts:      opts,
		start:     start,
		style:     printable.Style(opts.Color),
		processes: newProcessTable(),
		filter:    newFilterInput(),
	}
}

func (m *model) Init() tea.Cmd {
	if m.opts.PID != 0 {
		m.attach(m.opts.PID)
	} else {
		m.start(m.list)
	}
	return nil
}

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		m.width, m.height = msg.Width, msg.Height
	case tea.KeyPressMsg:
		return m, m.press(msg)
	case tea.PasteMsg:
		m.paste(msg.Content)
	case listDueMsg:
		if m.live == nil {
			m.start(m.list)
		} else {
			m.start(m.awaitListDue)
		}
	case listedMsg:
		return m, m.showProcesses(msg)
	case snapshotMsg:
		if msg.view == m.live {
			m.live.add(msg.snapshot)
			m.start(m.live.nextSnapshot())
		}
	case endedMsg:
		if msg.view == m.live {
			return m, m.watchEnded(msg.err)
		}
	case reportMsg:
		if msg.view == m.live {
			m.showReport(msg)
		}
	case savedMsg:
		m.saved(msg)
	}
	return m, nil
}

// list is a job. It never runs twice at once, since only its result leads to the next.
func (m *model) list() tea.Msg {
	census, err := m.survey.Take()
	return listedMsg{census, err}
}

// awaitListDue is a job.
func (m *model) awaitListDue() tea.Msg {
	pace.Sleep(m.ctx, listPeriod)
	return listDueMsg{}
}

func (m *model) showProcesses(msg listedMsg) tea.Cmd {
	if msg.err != nil {
		m.err = msg.err
		return tea.Quit
	}
	m.census = &msg.census
	m.processes.set(processRows(slices.Concat(msg.census.Readable, msg.census.Unreadable)))
	m.start(m.awaitListDue)
	return nil
}

func (m *model) showError(err error) { m.status = m.style.Alarm(printable.String(err.Error())) }

func (m *model) attach(pid int) {
	m.live = newLive(m.ctx, newMonitor(pid, m.opts.Watching))
	m.start(m.live.watch)
	m.start(m.live.nextSnapshot())
}

func (m *model) detach() {
	m.live.stop()
	m.live, m.pager = nil, nil
	m.filter.Blur()
}

// watchEnded deals with a watch that has ended without the user's doing.
func (m *model) watchEnded(err error) tea.Cmd {
	switch {
	case m.ctx.Err() != nil:
		// A signal has ended top itself.
	case err == nil:
		m.ending = &Ending{PID: m.live.monitor.pid, Findings: m.live.latest.findings}
	case m.opts.PID == 0:
		// The user chose this process from the list, and can choose another.
		m.detach()
		m.showError(err)
		return nil
	default:
		m.err = err
	}
	return tea.Quit
}

func (m *model) save() {
	if m.saving {
		return
	}
	m.saving = true
	pid := m.live.monitor.pid
	m.start(func() tea.Msg {
		name, err := saveDump(m.ctx, pid, m.opts.Watching.App)
		return savedMsg{name, err}
	})
}

func (m *model) saved(msg savedMsg) {
	m.saving = false
	if msg.err != nil {
		m.showError(fmt.Errorf("not saved: %w", msg.err))
		return
	}
	m.status = "Saved " + msg.name
}

// table returns the table that keys act on.
func (m *model) table() *table {
	if m.live == nil {
		return &m.processes
	}
	return &m.live.tables[m.live.tab]
}
