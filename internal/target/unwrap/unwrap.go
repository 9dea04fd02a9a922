// Package unwrap yields the lines that a program printed, from the log that holds them.
//
// It parses no dump, and knows only what the lines of one look like (shape.go). It works in three steps:
//
//  1. Each line of the file is a record. One that wraps text, as JSON, logfmt or syslog's escapes do, is
//     replaced by the lines of that text, which may be records again (records.go, fields.go). Links
//     and colours are taken out (markup.go).
//  2. A window of those lines is held back until it has the frames of a dump. They show the layout of the
//     file: whether it is double-spaced, wrapped or newest first. That is then undone (layout.go).
//  3. What the log puts before each line is known only once a dump's first line has been recognized,
//     so the caller strips it, with a [Prefix].
//
// A plain dump is not copied after its first window.
package unwrap

import (
	"bufio"
	"bytes"
	"errors"
	"slices"
)

const (
	// windowLines and windowBytes bound each half of the window.
	windowLines = 1000
	windowBytes = 1 << 20
	// maxHeld bounds the lines that must be kept to put them in order, each of which costs lineCost more.
	maxHeld  = 512 << 20
	lineCost = 64
)

var errTooMuchHeld = errors.New("its lines are newest first or from go test -json, and putting them in order " +
	"takes more than 512 MiB; cut out the part of interest")

// A Line is a line without its end.
type Line struct {
	Text []byte
	// Number is that of the file's line which held it.
	Number int
}

// A Reader reads the lines of a log.
type Reader struct {
	records records
	// window holds lines that have been read ahead, of which the first ready may be given out.
	window []Line
	ready  int
	// isSettled says that the layout is known. source then gives the lines that follow the window.
	isSettled bool
	source    source

	hasBegun, startsWithin, isReversed bool
}

// A source returns the next line, which is valid until the next call, or false at the end.
type source func() (Line, bool)

// NewReader returns a reader of the rest of a file, of which linesRead lines have been read.
func NewReader(file *bufio.Reader, linesRead int) *Reader {
	_, _ = file.Peek(file.Size()) // This fills the buffer for looking ahead. An error comes again when it is reached.
	return &Reader{records: records{file: file, number: linesRead}}
}

// Next returns the next line, which is valid until the next call, or false at the end.
func (r *Reader) Next() (Line, bool) {
	if !r.isSettled && r.ready == 0 {
		r.lookAhead()
	}
	if r.isSettled {
		return r.source()
	}
	line := r.window[0]
	r.window, r.ready = r.window[1:], r.ready-1
	return line, true
}

// Err returns why the lines have ended, which is [io.EOF] if the file has.
func (r *Reader) Err() error { return r.records.err }

// LinesRead returns how many lines of the file have been read.
func (r *Reader) LinesRead() int { return r.records.number }

// EndsWithinLine reports whether the last line of the file has been read, and has no end.
func (r *Reader) EndsWithinLine() bool { return r.records.endsWithinLine && !r.isReversed }

// StartsWithinDump reports whether the first line is one with which no dump begins.
func (r *Reader) StartsWithinDump() bool { return r.startsWithin }

// FirstSkipped returns the number of the first line that was longer than [MaxRecord], or zero.
func (r *Reader) FirstSkipped() int { return r.records.firstSkipped }

// lookAhead settles the layout, or else makes the older half of the window ready.
func (r *Reader) lookAhead() {
	if len(r.window) == 0 {
		r.fill()
	}
	older := len(r.window)
	hasMore := r.fill()
	_, isCertain := detectLayout(r.window)
	if isCertain || !hasMore {
		r.fill() // The dump may have begun in the window's last lines.
		found, _ := detectLayout(r.window)
		r.settle(found)
	} else {
		r.ready = older
	}
	if !r.hasBegun {
		r.hasBegun, r.startsWithin = true, startsWithinDump(r.window)
	}
}

// fill adds half a window of lines, and reports whether more may follow.
func (r *Reader) fill() bool {
	for count, size := 0, 0; count < windowLines && size < windowBytes; count++ {
		line, ok := r.records.next()
		if !ok {
			return false
		}
		r.window = append(r.window, Line{bytes.Clone(line.Text), line.Number})
		size += len(line.Text)
	}
	return true
}

// settle makes the source that undoes a layout.
func (r *Reader) settle(l layout) {
	r.isSettled = true
	r.source = l.mend(replay(r.window, r.records.next))
	if l.isNewestFirst {
		r.window, r.isReversed = r.reverse(r.source), true
		r.source = replay(r.window, noLines)
	}
}

// reverse returns all lines of a source, the last one first.
func (r *Reader) reverse(next source) []Line {
	var all []Line
	size := 0
	for line, ok := next(); ok; line, ok = next() {
		size += len(line.Text) + lineCost
		if size > maxHeld {
			r.records.err = errTooMuchHeld
			break
		}
		all = append(all, Line{bytes.Clone(line.Text), line.Number})
	}
	slices.Reverse(all)
	return all
}

// replay gives the lines, and then those of rest.
func replay(lines []Line, rest source) source {
	return func() (Line, bool) {
		if len(lines) == 0 {
			return rest()
		}
		line := lines[0]
		lines = lines[1:]
		return line, true
	}
}

func noLines() (Line, bool) { return Line{}, false }
