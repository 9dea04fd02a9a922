package tracer

import (
	"bufio"
	"io"
	"time"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/printable"
)

// A Lister writes the events of a recording, a line each.
type Lister struct {
	w            *bufio.Writer
	json, stacks bool
	style        printable.Style

	encoder JSONEncoder
	// stamp is the text of the last event's time, which many share.
	stamp       []byte
	millisecond int64
}

// NewLister returns a lister of JSON or of text, which may have stacks.
func NewLister(w io.Writer, json, stacks bool, style printable.Style) *Lister {
	return &Lister{w: bufio.NewWriterSize(w, 64<<10), json: json, stacks: stacks, style: style}
}

// Add writes e, and reports whether it could.
func (l *Lister) Add(e *events.Event) bool {
	line := l.w.AvailableBuffer()
	if l.json {
		line = l.encoder.Append(line, e)
	} else {
		if now := e.Time.UnixMilli(); now != l.millisecond || l.stamp == nil {
			l.millisecond, l.stamp = now, e.Time.AppendFormat(l.stamp[:0], time.DateOnly+"T15:04:05.000Z ")
		}
		if line = append(line, l.stamp...); e.Ongoing {
			line = append(line, "still "...)
		}
		line = AppendText(line, e, l.stacks, l.style)
	}
	_, err := l.w.Write(line)
	return err == nil
}

// Flush writes what is left, and returns the first error.
func (l *Lister) Flush() error { return l.w.Flush() }
