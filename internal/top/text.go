package top

import (
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/vtdiag/vtdiag/internal/render/printable"
)

// gap separates columns, and the items of a line.
const gap = "  "

// widthOf returns the cells that text takes. Terminals disagree about some
// emoji, so it takes the wider of the two ways to count.
func widthOf(text string) int { return max(ansi.StringWidth(text), ansi.StringWidthWc(text)) }

// clip cuts text to at most width cells.
func clip(text string, width int) string {
	if width <= 0 {
		return ""
	}
	clipped := text
	for limit := width; widthOf(clipped) > width; limit-- {
		clipped = ansi.TruncateWc(ansi.Truncate(text, limit, "…"), limit, "…")
	}
	return clipped
}

func spaces(n int) string { return strings.Repeat(" ", max(n, 0)) }

func padRight(text string, width int) string { return text + spaces(width-widthOf(text)) }

func padLeft(text string, width int) string { return spaces(width-widthOf(text)) + text }

// spread puts two texts at the ends of a line. The left one is cut if both do not fit.
func spread(left, right string, width int) string {
	if right == "" {
		return left
	}
	room := width - widthOf(right) - len(gap)
	return padRight(clip(left, room), room) + gap + right
}

// wrap breaks text into lines of about width cells. What continues a line is indented further.
func wrap(text string, width int) (lines []string) {
	for line := range strings.Lines(text) {
		line = strings.TrimSuffix(line, "\n")
		if widthOf(line) <= width {
			lines = append(lines, line)
			continue
		}
		body := strings.TrimLeft(line, " ")
		indent := len(line) - len(body)
		hanging := indent + len(gap)
		for part := range strings.SplitSeq(ansi.Wrap(body, max(width-hanging, 1), ""), "\n") {
			lines = append(lines, spaces(indent)+part)
			indent = hanging
		}
	}
	return lines
}

// fill returns exactly height lines.
func fill(lines []string, height int) []string {
	filled := make([]string, max(height, 0))
	copy(filled, lines)
	return filled
}

// paint adds the emphasis that only a live view needs.
func paint(style printable.Style, emphasis ansi.Style, text string) string {
	if !style {
		return text
	}
	return emphasis.Styled(text)
}

func reverse(style printable.Style, text string) string {
	return paint(style, ansi.Style{}.Reverse(true), text)
}
