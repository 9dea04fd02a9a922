package top

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/vtdiag/vtdiag/internal/render/printable"
)

// View fills the screen exactly: a heading, the body, and a line of keys.
func (m *model) View() tea.View {
	var body []string
	height := m.bodyHeight()
	switch {
	case m.pager != nil:
		body = m.pager.view(m.width, height, m.style)
	case m.live != nil:
		body = m.liveLines(height)
	case m.census == nil:
		body = m.processes.view(m.width, height, "Looking for processes…", m.style)
	default:
		body = m.processes.view(m.width, height, "No Go program or JVM can be read.", m.style)
	}
	lines := fill(slices.Concat([]string{m.heading()}, body, []string{m.footer()}), m.height)
	for i, line := range lines {
		lines[i] = clip(line, m.width)
		if m.style {
			lines[i] += ansi.ResetStyle // Emphasis that was wrapped must not run on into the next line.
		}
	}
	view := tea.NewView(strings.Join(lines, "\n"))
	view.AltScreen = true
	view.Cursor = m.filter.Cursor() // It is nil unless the filter has the focus.
	if view.Cursor != nil {
		view.Cursor.Y = m.height - 1
	}
	return view
}

func (m *model) bodyHeight() int { return max(m.height-2, 0) }

func (m *model) heading() string {
	title := m.style.Strong("vtdiag top") + gap
	if m.live == nil {
		return spread(title+"Processes: "+m.processes.count()+m.filterText(), m.unseenText(), m.width)
	}
	s := m.live.shown
	facts := []string{fmt.Sprint(m.live.monitor.pid)}
	if p := s.process; p.PID != 0 {
		facts = []string{facts[0] + " " + cmp.Or(p.Main, path.Base(p.Executable)), p.RuntimeVersion}
	}
	if g := s.gauges; g != nil {
		if g.Tasks > 0 {
			facts = append(facts, printable.Count(g.Tasks, "task"))
		}
		if g.Parallelism > 0 {
			facts = append(facts, "parallelism "+printable.Number(g.Parallelism))
		}
		if g.Queued != nil {
			facts = append(facts, printable.Number(*g.Queued)+" queued")
		}
	}
	var state []string
	if m.live.paused {
		state = append(state, reverse(m.style, "PAUSED"))
	}
	if !s.time.IsZero() {
		state = append(state, s.time.Format(time.TimeOnly))
	}
	facts = slices.DeleteFunc(facts, func(fact string) bool { return fact == "" })
	return spread(title+printable.String(strings.Join(facts, ", ")), strings.Join(state, " "), m.width)
}

// unseenText says what the list of processes lacks.
func (m *model) unseenText() string {
	var unseen []string
	if m.census != nil && m.census.Denied > 0 {
		unseen = append(unseen, fmt.Sprintf("%d more need sudo", m.census.Denied))
	}
	if m.census != nil && len(m.census.Hung) > 0 {
		unseen = append(unseen, fmt.Sprintf("%d hung", len(m.census.Hung)))
	}
	return strings.Join(unseen, ", ")
}

func (m *model) footer() string {
	switch {
	case m.filter.Focused():
		return m.filterLine()
	case m.status != "":
		return m.status
	}
	var aside string
	switch {
	case m.saving:
		aside = "Taking a dump…"
	case m.live != nil && m.live.isExamining:
		aside = "Examining every task…"
	case m.pager != nil:
		aside = m.pager.position()
	}
	return spread(m.keyHints(m.width-widthOf(aside)-min(len(aside), len(gap))), aside, m.width)
}

func (m *model) filterText() string {
	if filter := m.table().filter; filter != "" {
		return gap + "filter: " + filter
	}
	return ""
}

// liveLines divides height among the parts. On a small screen the chart and the
// blank lines go first, and the table always keeps a few rows.
func (m *model) liveLines(height int) []string {
	const (
		minTableLines       = 4
		maxChartRows        = 6
		minHeightForChart   = 16
		minHeightForSpacers = 20
	)
	s := m.live.shown
	var spacer []string
	if height >= minHeightForSpacers {
		spacer = []string{""}
	}
	lines := slices.Concat(m.findingLines(max(height*2/7, 1)), spacer)
	switch {
	case s.gauges != nil:
		rows := 0
		if height >= minHeightForChart {
			rows = min(height/8, maxChartRows)
		}
		lines = append(lines, carrierLines(s.gauges, m.width, m.style)...)
		lines = append(lines, threadLines(s.gauges, s.samples, m.width, rows, m.style)...)
	case len(s.samples) == 0:
		lines = append(lines, "Waiting for the process to answer…")
	default:
		silent := s.time.Sub(s.samples[len(s.samples)-1].time).Round(time.Second)
		alarm := m.style.Alarm("The process does not answer")
		lines = append(lines, fmt.Sprintf("%s (for over %s); all is as last seen.", alarm, silent))
	}
	lines = append(lines, spacer...)
	lines = append(lines[:min(len(lines), max(height-minTableLines, 0))], m.tabs())
	return fill(append(lines, m.table().view(m.width, height-len(lines), m.live.emptyText(), m.style)...), height)
}

// emptyText says what it means if the table has no rows.
func (l *live) emptyText() string {
	switch {
	case l.tab == waitsTab && len(l.shown.censuses) == 0:
		return "Waiting for the first census of all tasks…"
	case l.tab == waitsTab:
		return "No task waits."
	case l.tab == sitesTab:
		return "No pins so far."
	case l.shown.dumped.IsZero():
		return "No task is known to be pinned."
	default:
		return "No task is mounted."
	}
}

// findingLines says as much as room allows: it drops the remedies, then all but
// each finding's first line, and then the last findings.
func (m *model) findingLines(room int) []string {
	texts := findingTexts(m.live.shown.snapshot, m.style)
	if whole := wrap(strings.Join(texts, ""), m.width); len(whole) <= room {
		return whole
	}
	for i := range texts {
		texts[i], _, _ = strings.Cut(texts[i], "\n")
	}
	if room == 1 {
		return texts[:1]
	}
	shown := min(len(texts), room-1)
	var lines []string
	for i, text := range texts[:shown] {
		if wrapped := wrap(text, m.width); len(lines)+len(wrapped)+shown-i <= room {
			lines = append(lines, wrapped...)
		} else {
			lines = append(lines, text)
		}
	}
	hint := "f shows the remedies"
	if more := len(texts) - shown; more > 0 {
		hint = fmt.Sprintf("f shows %d more, and the remedies", more)
	}
	return append(lines, gap+m.style.Faint(hint))
}

// tabs returns the line above the table, which names the tables.
func (m *model) tabs() string {
	l := m.live
	var labels []string
	for t := range tabCount {
		label := t.String() + " " + l.tables[t].count()
		if t == l.tab {
			labels = append(labels, m.style.Strong("["+label+"]"))
		} else {
			labels = append(labels, m.style.Faint(" "+label+" "))
		}
	}
	caveat := l.ageText()
	line := strings.Join(labels, " ") + m.filterText()
	if caveat == "" || widthOf(line+gap+caveat) > m.width {
		return line
	}
	return spread(line, m.style.Faint(caveat), m.width)
}

// staleAge is the age from which the screen says how old a table is.
const staleAge = 3 * time.Second

// ageText gives the age of what the table shows, if that is old.
func (l *live) ageText() string {
	s := l.shown
	if l.tab == waitsTab {
		return s.censuses.ageText(s.time)
	}
	age := s.time.Sub(s.dumped)
	if l.tab == sitesTab || s.gauges == nil || s.dumped.IsZero() || age < staleAge {
		return ""
	}
	return "running tasks as of " + printable.Duration(age.Round(time.Second)) + " ago"
}
