package top

import (
	"fmt"
	"strings"

	"charm.land/bubbles/v2/viewport"
	tea "charm.land/bubbletea/v2"

	"github.com/vtdiag/vtdiag/internal/render/printable"
)

// A pager scrolls through a page, and lays it out anew when the width changes.
type pager struct {
	page     page
	viewport viewport.Model
}

func newPager(p page) *pager { return &pager{page: p, viewport: viewport.New()} }

func (p *pager) press(msg tea.KeyPressMsg) {
	switch msg.String() {
	case "home", "g":
		p.viewport.GotoTop()
	case "end", "G":
		p.viewport.GotoBottom()
	default:
		p.viewport, _ = p.viewport.Update(msg) // A viewport has no commands.
	}
}

// view returns exactly height lines.
func (p *pager) view(width, height int, style printable.Style) []string {
	p.viewport.SetHeight(height)
	if p.viewport.Width() != width {
		p.viewport.SetWidth(width)
		p.viewport.SetContentLines(p.page(width, style))
	}
	if p.viewport.PastBottom() {
		p.viewport.GotoBottom()
	}
	return fill(strings.Split(p.viewport.View(), "\n"), height)
}

// position says which lines are on the screen, unless all are.
func (p *pager) position() string {
	total, first, height := p.viewport.TotalLineCount(), p.viewport.YOffset(), p.viewport.Height()
	if total <= height {
		return ""
	}
	return fmt.Sprintf("lines %d-%d of %s", first+1, first+height, printable.Number(total))
}
