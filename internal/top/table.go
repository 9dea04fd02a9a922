package top

import (
	"cmp"
	"slices"
	"strings"

	"github.com/vtdiag/vtdiag/internal/render/printable"
)

type column struct {
	title string
	// A numeric column is aligned to the right, and sorted by its cells' values.
	numeric bool
	// descending says that it is sorted from the largest down, until the user reverses that.
	descending bool
	// share is its claim on the width that is left. With none it is never cut.
	share int
	// minScreen is the width of the narrowest screen that shows it.
	minScreen int
}

type cell struct {
	text  string // safe to print
	value int64
}

type row struct {
	// key identifies it from one update to the next, and id breaks ties.
	key   string
	id    uint64
	cells []cell
	// searchText is not shown, but the filter matches it too.
	searchText string
	// open returns its details. A process has none.
	open func() page
}

// A table is a list of rows that the user sorts, filters and moves in.
type table struct {
	columns  []column
	sortBy   int
	reversed bool
	filter   string

	all, shown []row
	widths     []int // of each column's widest text
	cursor     int   // in shown
	// The screen shows pageSize rows, from first on.
	first, pageSize int
}

func (t *table) set(rows []row) {
	t.all, t.widths = rows, make([]int, len(t.columns))
	for _, r := range rows {
		for i, c := range r.cells {
			if len(c.text) > t.widths[i] { // Text takes no more cells than it has bytes.
				t.widths[i] = max(t.widths[i], widthOf(c.text))
			}
		}
	}
	t.arrange()
}

func (t *table) setFilter(filter string) {
	t.filter, t.cursor = filter, 0
	t.arrange()
}

// arrange filters and sorts. The cursor stays with its row, unless it is at the top.
func (t *table) arrange() {
	before := t.selected()
	words := strings.Fields(strings.ToLower(t.filter))
	t.shown = slices.DeleteFunc(slices.Clone(t.all), func(r row) bool { return !r.matches(words) })
	direction := 1
	if t.isDescending() {
		direction = -1
	}
	slices.SortFunc(t.shown, func(a, b row) int {
		x, y := a.cells[t.sortBy], b.cells[t.sortBy]
		order := cmp.Compare(x.value, y.value)
		if !t.columns[t.sortBy].numeric {
			order = strings.Compare(x.text, y.text)
		}
		return cmp.Or(direction*order, cmp.Compare(a.id, b.id), strings.Compare(a.key, b.key))
	})
	if t.cursor > 0 {
		if i := slices.IndexFunc(t.shown, func(r row) bool { return r.key == before.key }); i >= 0 {
			t.cursor = i
		}
	}
	t.cursor = max(min(t.cursor, len(t.shown)-1), 0)
}

func (t *table) isDescending() bool { return t.columns[t.sortBy].descending != t.reversed }

func (r row) matches(words []string) bool {
	if len(words) == 0 {
		return true
	}
	parts := []string{r.searchText}
	for _, c := range r.cells {
		parts = append(parts, c.text)
	}
	text := strings.ToLower(strings.Join(parts, " "))
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}

func (t *table) selected() *row {
	if len(t.shown) == 0 {
		return nil
	}
	return &t.shown[t.cursor]
}

func (t *table) press(key string, width int) {
	switch key {
	case "left", "<":
		t.sortByNext(len(t.columns)-1, width)
	case "right", ">":
		t.sortByNext(1, width)
	case "r":
		t.reversed, t.cursor = !t.reversed, 0
		t.arrange()
	default:
		t.move(key)
	}
}

// move moves the cursor, if key is one that does.
func (t *table) move(key string) {
	last := len(t.shown) - 1
	switch key {
	case "up", "k":
		t.cursor--
	case "down", "j":
		t.cursor++
	case "pgup":
		t.cursor -= t.pageSize
	case "pgdown":
		t.cursor += t.pageSize
	case "home", "g":
		t.cursor = 0
	case "end", "G":
		t.cursor = last
	}
	t.cursor = max(min(t.cursor, last), 0)
}

func (t *table) sortByNext(step, width int) {
	for range t.columns {
		t.sortBy = (t.sortBy + step) % len(t.columns)
		if t.isVisible(t.sortBy, width) {
			break
		}
	}
	t.reversed, t.cursor = false, 0
	t.arrange()
}

// isVisible leaves out a column that does not fit, or has nothing to say.
func (t *table) isVisible(i, width int) bool {
	return width >= t.columns[i].minScreen && (len(t.all) == 0 || t.widths[i] > 0)
}

// count returns "12", or "3 of 12" under a filter.
func (t *table) count() string {
	if t.filter == "" {
		return printable.Number(len(t.all))
	}
	return printable.Number(len(t.shown)) + " of " + printable.Number(len(t.all))
}

// layout returns the width of each column, which is zero for one that is left out.
func (t *table) layout(width int) []int {
	widths, left := make([]int, len(t.columns)), width
	for i, c := range t.columns {
		if !t.isVisible(i, width) {
			continue
		}
		widths[i] = len(c.title) + 1 // The arrow of the order takes one cell.
		if c.share == 0 && len(t.all) > 0 {
			widths[i] = max(widths[i], t.widths[i])
		}
		left -= widths[i] + len(gap)
	}
	// In each round the other columns grow by their shares, until none needs more or nothing is left.
	for before := 0; before != left && len(t.all) > 0; {
		before = left
		for i, c := range t.columns {
			if widths[i] > 0 {
				more := max(min(c.share, t.widths[i]-widths[i], left), 0)
				widths[i] += more
				left -= more
			}
		}
	}
	return widths
}

// view returns height lines, and scrolls so that the cursor is among them.
func (t *table) view(width, height int, empty string, style printable.Style) []string {
	widths := t.layout(width)
	line := func(cells []cell) string {
		var texts []string
		for i, c := range cells {
			text := clip(c.text, widths[i])
			switch {
			case widths[i] == 0:
			case t.columns[i].numeric:
				texts = append(texts, padLeft(text, widths[i]))
			default:
				texts = append(texts, padRight(text, widths[i]))
			}
		}
		return strings.TrimRight(strings.Join(texts, gap), " ")
	}

	titles := make([]cell, len(t.columns))
	for i, c := range t.columns {
		titles[i].text = c.title
	}
	if t.isDescending() {
		titles[t.sortBy].text += "↓"
	} else {
		titles[t.sortBy].text += "↑"
	}
	lines := []string{gap + style.Strong(line(titles))}
	if len(t.all) == 0 {
		lines = append(lines, gap+style.Faint(empty))
	} else if len(t.shown) == 0 {
		lines = append(lines, gap+style.Faint("Nothing matches the filter; esc clears it."))
	}

	t.pageSize = max(height-1, 1)
	t.first = max(min(t.first, t.cursor, len(t.shown)-t.pageSize), t.cursor-t.pageSize+1, 0)
	for i := t.first; i < min(t.first+t.pageSize, len(t.shown)); i++ {
		text := line(t.shown[i].cells)
		if i == t.cursor {
			lines = append(lines, reverse(style, padRight("> "+text, width)))
		} else {
			lines = append(lines, gap+text)
		}
	}
	return fill(lines, height)
}
