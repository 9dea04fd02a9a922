package top

import (
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
)

func (m *model) press(msg tea.KeyPressMsg) tea.Cmd {
	m.status = ""
	switch key := msg.String(); {
	case key == "ctrl+c":
		return tea.Quit
	case key == "ctrl+z":
		return tea.Suspend
	case m.filter.Focused():
		m.pressInFilter(msg)
	case key == "q":
		return tea.Quit
	case key == "s" && m.live != nil:
		m.save()
	case key == "w" && m.live != nil:
		m.askWhy()
	case m.pager != nil && (key == "esc" || key == "enter"):
		m.pager = nil
	case m.pager != nil:
		m.pager.press(msg)
	default:
		m.pressInTable(key)
	}
	return nil
}

func (m *model) pressInTable(key string) {
	t := m.table()
	switch {
	case key == "/":
		m.openFilter()
	case key == "esc" && t.filter != "":
		t.setFilter("")
	case key == "enter" && t.selected() != nil:
		m.open(t.selected())
	case m.live != nil:
		m.pressInLive(key)
	default:
		t.press(key, m.width)
	}
}

// open watches the process of a row, or shows the details of its task, site or wait.
func (m *model) open(r *row) {
	if m.live == nil {
		m.attach(int(r.id))
		return
	}
	m.pager = newPager(r.open())
}

func (m *model) pressInLive(key string) {
	switch key {
	case "esc":
		if m.opts.PID == 0 {
			m.detach()
		}
	case "tab":
		m.live.tab = m.live.tab.next()
	case "f":
		m.pager = newPager(findingsPage(m.live.shown.snapshot))
	case "p", "space":
		m.live.paused = !m.live.paused
		m.live.refresh()
	default:
		m.table().press(key, m.width)
	}
}

// keyHints lists the keys that apply. A narrow screen loses the last ones, except q.
func (m *model) keyHints(width int) string {
	var hints []string
	switch l := m.live; {
	case m.pager != nil:
		hints = []string{"esc back", "↑↓ scroll", "s save"}
	case l == nil:
		hints = []string{"enter watch", "/ filter", "←→ sort", "r reverse"}
	default:
		enter, tab, pause := "enter stack", "tab "+strings.ToLower(l.tab.next().String()), "p pause"
		if l.tab == waitsTab {
			enter = "enter trend"
		}
		if l.paused {
			pause = "p go on"
		}
		hints = []string{"w why", enter, tab, "/ filter", "←→ sort", pause, "s save", "f findings", "r reverse"}
		if m.opts.PID == 0 {
			hints = slices.Insert(hints, slices.Index(hints, "f findings"), "esc list")
		}
	}
	hints = append(hints, "q quit")
	for len(hints) > 1 && widthOf(strings.Join(hints, gap)) > width {
		hints = slices.Delete(hints, len(hints)-2, len(hints)-1)
	}
	for i, hint := range hints {
		key, action, _ := strings.Cut(hint, " ")
		hints[i] = m.style.Strong(key) + " " + m.style.Faint(action)
	}
	return strings.Join(hints, gap)
}
