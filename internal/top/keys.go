package top

import (
	"slices"
	"strings"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"

	"github.com/vtdiag/vtdiag/internal/render/printable"
)

func (m *model) press(msg tea.KeyPressMsg) tea.Cmd {
	m.status = ""
	switch key := msg.String(); {
	case key == "ctrl+c":
		return tea.Quit
	case key == "ctrl+z":
		return tea.Suspend
	case m.typing:
		m.pressInFilter(key, msg.Text)
	case key == "q":
		return tea.Quit
	case key == "s" && m.live != nil:
		return m.save()
	case m.pager != nil && (key == "esc" || key == "enter"):
		m.pager = nil
	case m.pager != nil:
		m.pager.press(key, m.bodyHeight())
	default:
		return m.pressInTable(key)
	}
	return nil
}

func (m *model) pressInTable(key string) tea.Cmd {
	switch t, l := m.table(), m.live; {
	case key == "/":
		m.typing = true
	case key == "esc" && t.filter != "":
		t.setFilter("")
	case key == "enter" && t.selected() != nil:
		if l == nil {
			return m.attach(int(t.selected().id))
		}
		m.pager = &pager{page: t.selected().open()}
	case l != nil && key == "esc" && m.opts.PID == 0:
		m.detach()
	case l != nil && key == "tab":
		l.onSites = !l.onSites
	case l != nil && key == "f":
		m.pager = &pager{page: findingsPage(l.shown.snapshot)}
	case l != nil && (key == "p" || key == "space"):
		l.paused = !l.paused
		l.refresh()
	default:
		t.press(key, m.width)
	}
	return nil
}

func (m *model) pressInFilter(key, text string) {
	switch t := m.table(); key {
	case "enter":
		m.typing = false
	case "esc":
		m.typing = false
		t.setFilter("")
	case "backspace", "ctrl+h":
		_, size := utf8.DecodeLastRuneInString(t.filter)
		t.setFilter(t.filter[:len(t.filter)-size])
	default:
		if text == "" {
			t.press(key, m.width)
		} else {
			m.addToFilter(text)
		}
	}
}

func (m *model) addToFilter(text string) {
	if t := m.table(); m.typing {
		t.setFilter(t.filter + printable.String(text))
	}
}

// keyHints lists the keys that apply. The last give way on a narrow screen, but for q.
func (m *model) keyHints(width int) string {
	var hints []string
	switch l := m.live; {
	case m.pager != nil:
		hints = []string{"esc back", "↑↓ scroll", "s save"}
	case l == nil:
		hints = []string{"enter watch", "/ filter", "←→ sort", "r reverse"}
	default:
		tab, pause := "tab sites", "p pause"
		if l.onSites {
			tab = "tab tasks"
		}
		if l.paused {
			pause = "p go on"
		}
		hints = []string{"enter stack", tab, "/ filter", "←→ sort", pause, "s save", "f findings", "r reverse"}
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
