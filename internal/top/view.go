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
	switch height := m.bodyHeight(); {
	case m.pager != nil:
		body = m.pager.view(m.width, height, m.style)
	case m.live != nil:
		body = m.liveLines(height)
	case m.listing == nil:
		body = m.processes.view(m.width, height, "Looking for processes…", m.style)
	default:
		body = m.processes.view(m.width, height, "No Go program or JVM can be read.", m.style)
	}
	lines := fill(slices.Concat([]string{m.heading()}, body, []string{m.footer()}), m.height)
	for i, line := range lines {
		if lines[i] = clip(line, m.width); m.style {
			lines[i] += ansi.ResetStyle // of emphasis that was wrapped
		}
	}
	view := tea.NewView(strings.Join(lines, "\n"))
	view.AltScreen = true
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
	if m.listing != nil && m.listing.Denied > 0 {
		unseen = append(unseen, fmt.Sprintf("%d more need sudo", m.listing.Denied))
	}
	if m.listing != nil && len(m.listing.Hung) > 0 {
		unseen = append(unseen, fmt.Sprintf("%d hung", len(m.listing.Hung)))
	}
	return strings.Join(unseen, ", ")
}

func (m *model) footer() string {
	switch {
	case m.typing:
		return spread("Filter: "+m.table().filter+"█", m.style.Faint("enter keep  esc clear"), m.width)
	case m.status != "":
		return m.status
	}
	var aside string
	if m.saving {
		aside = "Taking a dump…"
	} else if m.pager != nil {
		aside = m.pager.position(m.bodyHeight())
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
// blank lines go first, and the table keeps a few rows to the last.
func (m *model) liveLines(height int) []string {
	const tableMinimum, chartFrom, spacedFrom, chartMaximum = 4, 16, 20, 6
	s := m.live.shown
	var spacer []string
	if height >= spacedFrom {
		spacer = []string{""}
	}
	lines := slices.Concat(m.findingLines(max(height*2/7, 1)), spacer)
	switch {
	case s.gauges != nil:
		rows := 0
		if height >= chartFrom {
			rows = min(height/8, chartMaximum)
		}
		lines = slices.Concat(lines, carrierLines(s.gauges, m.width, m.style), threadLines(s.gauges, s.samples, m.width, rows, m.style))
	case len(s.samples) == 0:
		lines = append(lines, "Waiting for the process to answer…")
	default:
		silent := s.time.Sub(s.samples[len(s.samples)-1].time).Round(time.Second)
		lines = append(lines, m.style.Alarm("The process does not answer")+fmt.Sprintf(" (for over %s); all is as last seen.", silent))
	}
	lines = append(lines, spacer...)
	lines = append(lines[:min(len(lines), max(height-tableMinimum, 0))], m.tabs())

	empty := "No task is mounted."
	if m.live.onSites {
		empty = "No pins so far."
	} else if s.dumped.IsZero() {
		empty = "No task is known to be pinned."
	}
	return fill(append(lines, m.table().view(m.width, height-len(lines), empty, m.style)...), height)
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

func (m *model) tabs() string {
	const stale = 3 * time.Second
	l := m.live
	tab := func(name string, t *table) string {
		if t == m.table() {
			return m.style.Strong("[" + name + " " + t.count() + "]")
		}
		return m.style.Faint(" " + name + " " + t.count() + " ")
	}
	var caveat string
	switch s := l.shown; {
	case l.onSites || s.gauges == nil:
	case !s.dumped.IsZero() && s.time.Sub(s.dumped) >= stale:
		caveat = "running tasks as of " + printable.Duration(s.time.Sub(s.dumped).Round(time.Second)) + " ago"
	}
	line := tab("Tasks", &l.tasks) + " " + tab("Sites", &l.sites) + m.filterText()
	if caveat == "" || widthOf(line+gap+caveat) > m.width {
		return line
	}
	return spread(line, m.style.Faint(caveat), m.width)
}
