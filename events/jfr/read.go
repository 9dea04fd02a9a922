// Package jfr reads and writes the four events in the format of the JDK's Flight
// Recorder, under the JDK's own names.
//
// The reader follows each chunk's own metadata, so it needs no knowledge of a
// JDK's version. It holds one chunk in memory, and trusts no length in it.
package jfr

import (
	"errors"
	"io"
	"iter"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/jvm/jfrchunk"
	"github.com/vtdiag/vtdiag/internal/watch/sites"
)

// EventName returns the JDK's name for a kind of event, such as "jdk.VirtualThreadPinned".
func EventName(kind events.Kind) string { return jfrchunk.EventClasses[kind] }

// ErrUnfinished means that a JVM had not closed its recording: it crashed, or
// still runs. All that it had flushed has been read.
var ErrUnfinished = errors.New("the recording was not closed, so it may lack its last second")

// Read yields the events of a recording in the order in which they are stored,
// which is not that of time. An event is valid until the next.
//
// Unlike on a stream, a pin is yielded once. It is Ongoing if it outlasted the recording, or with the
// outcome [events.Exited] its program. A fault is yielded last, with its place, after all that could be read.
func Read(r io.Reader) iter.Seq2[*events.Event, error] { return ReadWithOutline(r, new(Outline)) }

// ReadWithOutline is like [Read], and has filled in outline once the last event has been yielded.
func ReadWithOutline(r io.Reader, outline *Outline) iter.Seq2[*events.Event, error] {
	return func(yield func(*events.Event, error) bool) {
		// A pin that has begun is held back, since the event for the whole of it may yet come.
		var open sites.Open
		stopped := false
		ending, err := jfrchunk.ReadAll(r, func(e *events.Event, isPinBegan bool) bool {
			if isPinBegan && open.Begin(new(*e)) {
				return true
			}
			if e.Kind == events.Pinned {
				open.End(e)
				e.Ongoing = e.Ongoing || e.Outcome == events.Exited
			}
			stopped = !yield(e, nil)
			return !stopped
		})
		*outline = outlineOf(ending)
		if stopped {
			return
		}
		for _, pin := range open.OldestFirst() {
			extend(pin, ending.Time)
			if !yield(pin, nil) {
				return
			}
		}
		if err == nil && ending.Unfinished {
			err = ErrUnfinished
		}
		if err != nil {
			yield(nil, err)
		}
	}
}
