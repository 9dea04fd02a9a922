package top

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/render/printable"
)

const labelWidth = len("Carriers  ")

func labelled(label, text string, style printable.Style) string {
	return padRight(style.Strong(label), labelWidth) + text
}

// A segment is one state's part of the bar. Glyphs keep them apart without colour.
type segment struct {
	state events.CarrierState
	glyph string
	color ansi.BasicColor
}

func (s segment) draw(cells int, style printable.Style) string {
	return paint(style, ansi.Style{}.ForegroundColor(s.color), strings.Repeat(s.glyph, cells))
}

var (
	// The reasons for pins take turns at these, since there are more reasons than glyphs.
	pinnedSegments   = []segment{{"", "█", ansi.Red}, {"", "▓", ansi.Magenta}, {"", "▚", ansi.Yellow}}
	unpinnedSegments = []segment{
		{events.Running, "▒", ansi.Green},
		{events.Idle, "░", ansi.Blue},
		{events.Runtime, "·", ansi.Cyan},
		{events.Foreign, "c", ansi.Cyan},
	}
)

// segments returns the states that have carriers, the pinned ones first.
func segments(carriers map[events.CarrierState]int) (all []segment) {
	for _, state := range slices.Sorted(maps.Keys(carriers)) {
		if events.Reason(state).Remedy() != "" && carriers[state] > 0 {
			s := pinnedSegments[len(all)%len(pinnedSegments)]
			s.state = state
			all = append(all, s)
		}
	}
	all = append(all, unpinnedSegments...)
	return slices.DeleteFunc(all, func(s segment) bool { return carriers[s.state] <= 0 })
}

// carrierLines returns the bar, and its legend in as many lines as that takes.
func carrierLines(g *events.WatchStats, width int, style printable.Style) []string {
	all := segments(g.Carriers)
	if len(all) == 0 {
		return []string{labelled("Carriers", "none", style)}
	}
	total := 0
	for _, s := range all {
		total += g.Carriers[s.state]
	}
	// Each state gets one cell, however rare it is, and its share of the rest.
	spare := max(width-labelWidth-len(all), 0)
	lines := []string{labelled("Carriers", "", style), spaces(labelWidth)}
	counted := 0
	for _, s := range all {
		n := g.Carriers[s.state]
		lines[0] += s.draw(1+spare*(counted+n)/total-spare*counted/total, style)
		counted += n
		item := s.draw(1, style) + " " + printable.Number(n) + " " + string(s.state)
		if used := widthOf(lines[len(lines)-1]); used > labelWidth && used+widthOf(item) > width {
			lines = append(lines, spaces(labelWidth))
		}
		lines[len(lines)-1] += item + gap
	}
	for i := range lines {
		lines[i] = strings.TrimRight(lines[i], " ")
	}
	return lines
}

// A sample is the number of threads at one time.
type sample struct {
	time    time.Time
	threads int
}

// maxSamples is more than a screen has columns.
const maxSamples = 1024

// threadLines returns the count against the limit, and a chart of so many rows
// with a column for each sample.
func threadLines(g *events.WatchStats, samples []sample, width, rows int, style printable.Style) []string {
	samples = samples[max(len(samples)-max(width-labelWidth, 1), 0):]
	text := printable.Number(g.Threads)
	if oldest := samples[0]; oldest.threads != g.Threads {
		span := samples[len(samples)-1].time.Sub(oldest.time)
		text += fmt.Sprintf(" (%+d in %s)", g.Threads-oldest.threads, printable.Duration(span.Round(time.Second)))
	}
	if platform := g.Carriers[events.Platform]; platform > 0 {
		text += ", " + printable.Number(platform) + " of them no carrier"
	}
	if limit := g.Limit; limit.Max > 0 {
		text += fmt.Sprintf("; %d%% of the %s limit of %s is used",
			limit.Used*100/limit.Max, limit.Source, printable.Number(limit.Max))
	}
	return append([]string{labelled("Threads", text, style)}, chartLines(g, samples, width, rows, style)...)
}

// barSteps is how many steps of height a cell has.
const barSteps = 8

var barLevels = [barSteps + 1]rune{' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'}

// chartLines draws a bar for each sample.
func chartLines(g *events.WatchStats, samples []sample, width, rows int, style printable.Style) (lines []string) {
	peak := slices.MaxFunc(samples, func(a, b sample) int { return cmp.Compare(a.threads, b.threads) }).threads
	top, isLimit := chartTop(peak, g)
	for row := rows - 1; row >= 0; row-- {
		axis, background := "", ' '
		switch {
		case row == rows-1 && isLimit:
			axis, background = "limit", '╌'
		case row == rows-1:
			axis = printable.Number(top)
		case row == 0:
			axis = "0"
		}
		cells := slices.Repeat([]rune{background}, max(width-labelWidth, len(samples)))
		for i, s := range samples {
			height := (s.threads*rows*barSteps + top - 1) / top // It is rounded up, so that one thread shows.
			if level := height - row*barSteps; level > 0 {
				cells[i] = barLevels[min(level, barSteps)]
			}
		}
		chart := paint(style, ansi.Style{}.ForegroundColor(ansi.Cyan), strings.TrimRight(string(cells), " "))
		lines = append(lines, style.Faint(padLeft(axis+" ┤", labelWidth))+chart)
	}
	return lines
}

// chartTop returns the count at which the process meets its limit. If that is
// so far off that the chart would be flat, it returns a round number.
func chartTop(peak int, g *events.WatchStats) (top int, isLimit bool) {
	const maxHeadroom = 5
	if ceiling := g.Threads + g.Limit.Left(); g.Limit.Max > 0 && ceiling <= maxHeadroom*peak {
		return max(ceiling, 1), true
	}
	for power := 10; ; power *= 10 {
		for _, factor := range []int{1, 2, 5} {
			if top = factor * power; top > peak {
				return top, false
			}
		}
	}
}
