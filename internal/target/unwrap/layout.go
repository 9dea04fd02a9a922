package unwrap

import (
	"bytes"
	"slices"
	"unicode/utf8"
)

// No terminal or mail program wraps at a width outside these.
const minWidth, maxWidth = 40, 400

// A layout is what has been done to all lines of a file.
type layout struct {
	isDoubleSpaced, isNewestFirst bool
	// wrap has a width of zero unless long lines are broken.
	wrap wrap
}

// taskEdges spells the runs of shapes with which a task begins or ends. None occurs backwards in a dump.
var taskEdges = [][]Shape{
	{header, goCall, GoPosition},
	{header, javaState, JavaFrame},
	{JavaFrame, javaRun, header},
	{header, javaPin},
	{title, profileEntry},
}

// detectLayout returns the layout of some lines. It is certain if they have the edge of a task.
func detectLayout(lines []Line) (l layout, isCertain bool) {
	if !slices.ContainsFunc(lines, func(line Line) bool { return ShapeOf(line.Text) != Other }) {
		return l, false
	}
	l.isDoubleSpaced = isDoubleSpaced(lines)
	l.wrap = detectWrap(lines)

	var shapes []byte
	next := l.mend(replay(lines, noLines))
	for line, ok := next(); ok; line, ok = next() {
		if shape := ShapeOf(line.Text); shape != Other {
			shapes = append(shapes, byte(shape))
		}
	}
	forwards := countEdges(shapes)
	slices.Reverse(shapes)
	backwards := countEdges(shapes)
	l.isNewestFirst = backwards > forwards
	return l, forwards != backwards
}

func countEdges(shapes []byte) (count int) {
	for _, edge := range taskEdges {
		var run []byte
		for _, shape := range edge {
			run = append(run, byte(shape))
		}
		count += bytes.Count(shapes, run)
	}
	return count
}

// mend undoes all of the layout but its order.
func (l layout) mend(next source) source {
	if l.isDoubleSpaced {
		next = singleSpace(next)
	}
	if l.wrap.width > 0 {
		next = l.wrap.join(next)
	}
	return next
}

// isDoubleSpaced reports whether an empty line follows each line that has a shape.
func isDoubleSpaced(lines []Line) bool {
	spaced := 0
	for i, line := range lines[:len(lines)-1] {
		if ShapeOf(line.Text) == Other {
			continue
		}
		if len(TrimEnd(lines[i+1].Text)) > 0 {
			return false
		}
		spaced++
	}
	return spaced > 1
}

// singleSpace drops one empty line after each line.
func singleSpace(next source) source {
	expectsGap := false
	return func() (Line, bool) {
		line, ok := next()
		if ok && expectsGap && len(TrimEnd(line.Text)) == 0 {
			line, ok = next()
		}
		expectsGap = true
		return line, ok
	}
}

// A wrap breaks lines at a width.
type wrap struct {
	width int
	// tab is the distance of the tab stops, or 1 if a tab counts as any other character.
	tab int
}

func (w wrap) columns(line []byte) (n int) {
	for len(line) > 0 && n <= maxWidth {
		char, size := utf8.DecodeRune(line)
		n++
		if char == '\t' {
			n += (w.tab - n%w.tab) % w.tab
		}
		line = line[size:]
	}
	return n
}

// detectWrap takes the widest line for the width, and looks for a frame that is broken there.
func detectWrap(lines []Line) wrap {
	var best wrap
	most := 0
	for _, tab := range []int{1, 8} {
		w := wrap{tab: tab}
		for _, line := range lines {
			w.width = max(w.width, w.columns(line.Text))
		}
		if w.width < minWidth || w.width > maxWidth {
			continue
		}
		broken := 0
		for i, line := range lines[:len(lines)-1] {
			if w.columns(line.Text) == w.width && isBrokenFrame(line.Text, lines[i+1].Text) {
				broken++
			}
		}
		if broken > most {
			best, most = w, broken
		}
	}
	return best
}

// isBrokenFrame reports whether two lines can only be the parts of one line of a dump.
func isBrokenFrame(first, second []byte) bool {
	if !continues(first, second) || ShapeOf(slices.Concat(first, second)) == Other {
		return false
	}
	isOpen := bytes.Count(first, []byte("(")) > bytes.Count(first, []byte(")"))
	endsInNothing := ShapeOf(second) == Other && !ShapeOf(first).isOpening()
	lacksIndent := ShapeOf(second).isFrame() && ShapeOf(first) == Other
	isOneWord := !bytes.Contains(first, []byte(" "))
	return isOpen || endsInNothing || lacksIndent || isOneWord
}

// continues reports whether next is the rest of a line that has reached the width. It may have ended just there.
func continues(line, next []byte) bool {
	if len(next) == 0 || next[0] == '\t' || bytes.HasPrefix(next, []byte("   ")) || beginAlike(line, next) {
		return false
	}
	switch ShapeOf(line) {
	case GoPosition:
		// What can follow a line number is an offset, and the registers fp, sp and pc.
		return len(bytes.Trim(next, "0123456789abcdefx+ =ps")) == 0
	case JavaFrame, javaRun, javaPin:
		return len(next) <= len(`",`)
	case header:
		return !bytes.HasSuffix(line, []byte("]:")) && !bytes.HasSuffix(line, []byte("}:"))
	default:
		return true
	}
}

// beginAlike reports whether two lines seem to have the same prefix.
func beginAlike(a, b []byte) bool {
	const enough = 10
	return min(len(a), len(b)) >= enough && slices.EqualFunc(a[:enough], b[:enough], func(x, y byte) bool {
		return x == y || isDigit(x) && isDigit(y)
	})
}

// join puts broken lines together again.
func (w wrap) join(next source) source {
	var joined []byte
	ahead, hasAhead := next()
	return func() (Line, bool) {
		if !hasAhead {
			return Line{}, false
		}
		number := ahead.Number
		for joined = joined[:0]; ; {
			isFull := w.columns(ahead.Text) == w.width
			joined = append(joined, ahead.Text...)
			ahead, hasAhead = next()
			if !hasAhead || !isFull || len(joined) > maxShaped || !continues(joined, ahead.Text) {
				return Line{joined, number}, true
			}
		}
	}
}
