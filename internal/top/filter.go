package top

import (
	"charm.land/bubbles/v2/textinput"
	tea "charm.land/bubbletea/v2"

	"github.com/vtdiag/vtdiag/internal/render/printable"
)

// newFilterInput returns a plain input that shows the terminal's own cursor. It then
// needs no timer to blink, so the commands that its methods return can be dropped.
func newFilterInput() textinput.Model {
	input := textinput.New()
	input.Prompt = "Filter: "
	input.SetStyles(textinput.Styles{})
	input.SetVirtualCursor(false)
	input.KeyMap.Paste.SetEnabled(false) // It would run a program to read the clipboard. A terminal's paste works.
	return input
}

func (m *model) openFilter() {
	m.filter.SetValue(m.table().filter)
	m.filter.CursorEnd()
	m.filter.Focus()
}

func (m *model) pressInFilter(msg tea.KeyPressMsg) {
	switch key := msg.String(); key {
	case "enter":
		m.filter.Blur()
	case "esc":
		m.filter.Blur()
		m.table().setFilter("")
	case "up", "down", "pgup", "pgdown":
		m.table().press(key, m.width)
	default:
		msg.Text = printable.String(msg.Text)
		m.editFilter(msg)
	}
}

func (m *model) paste(text string) {
	if m.filter.Focused() {
		m.editFilter(tea.PasteMsg{Content: printable.String(text)})
	}
}

func (m *model) editFilter(msg tea.Msg) {
	m.filter, _ = m.filter.Update(msg)
	if t := m.table(); t.filter != m.filter.Value() {
		t.setFilter(m.filter.Value())
	}
}

// filterLine returns the footer of a screen on which the filter is being edited.
func (m *model) filterLine() string {
	const hints = "enter keep  esc clear"
	const cursorWidth = 1
	m.filter.SetWidth(max(m.width-len(m.filter.Prompt)-cursorWidth-len(gap)-len(hints), 1))
	return spread(m.filter.View(), m.style.Faint(hints), m.width)
}
