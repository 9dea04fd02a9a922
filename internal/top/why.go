package top

import (
	"fmt"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/render/printable"
	"github.com/vtdiag/vtdiag/internal/target"
)

// askWhy starts the job that makes the report of "vtdiag why", unless that is under way.
func (m *model) askWhy() {
	view := m.live
	if view.isExamining {
		return
	}
	view.isExamining = true
	opts := target.DumpOptions{App: m.opts.Watching.App, Ignore: m.opts.Watching.Ignore}
	textOptions := dump.TextOptions{Color: m.opts.Color}
	m.start(func() tea.Msg {
		// Only the text is kept, since a dump of every task can be large.
		var report strings.Builder
		d, err := opts.Why(view.ctx, view.monitor.pid, nil)
		if err == nil {
			err = d.WriteReport(&report, textOptions)
		}
		return reportMsg{view, report.String(), err}
	})
}

func (m *model) showReport(msg reportMsg) {
	m.live.isExamining = false
	if msg.err != nil {
		m.showError(fmt.Errorf("not examined: %w", msg.err))
		return
	}
	m.filter.Blur() // The page gets the keys.
	m.pager = newPager(func(width int, _ printable.Style) []string { return wrap(msg.report, width) })
}
