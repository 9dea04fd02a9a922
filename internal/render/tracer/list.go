package tracer

import (
	"bufio"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/render/printable"
)

// A Lister writes the events of a recording, a line each. It does so on a goroutine
// of its own, since that takes as long as reading them.
type Lister struct {
	// Batches go to the writing goroutine through full, and come back empty through free.
	batch      []events.Event
	full, free chan []events.Event
	failed     atomic.Bool
	writing    sync.WaitGroup

	w            *bufio.Writer
	json, stacks bool
	style        printable.Style

	encoder JSONEncoder
	// stamp is the text of the last event's time, which many share.
	stamp       []byte
	millisecond int64
}

// NewLister returns a lister of JSON or of text, which may have stacks. It must be closed.
func NewLister(w io.Writer, json, stacks bool, style printable.Style) *Lister {
	const batches, batchSize = 4, 1024
	l := &Lister{
		full: make(chan []events.Event, batches), free: make(chan []events.Event, batches),
		w: bufio.NewWriterSize(w, 64<<10), json: json, stacks: stacks, style: style,
	}
	for range batches {
		l.free <- make([]events.Event, 0, batchSize)
	}
	l.batch = <-l.free
	l.writing.Go(func() {
		for batch := range l.full {
			for i := range batch {
				l.write(&batch[i])
			}
			l.free <- batch[:0]
		}
	})
	return l
}

// Add queues e, and reports whether the output still works.
func (l *Lister) Add(e *events.Event) bool {
	l.batch = append(l.batch, *e)
	if len(l.batch) == cap(l.batch) {
		l.full <- l.batch
		l.batch = <-l.free
	}
	return !l.failed.Load()
}

func (l *Lister) write(e *events.Event) {
	line := l.w.AvailableBuffer()
	if l.json {
		line = l.encoder.Append(line, e)
	} else {
		if now := e.Time.UnixMilli(); now != l.millisecond || l.stamp == nil {
			l.millisecond = now
			l.stamp = e.Time.AppendFormat(l.stamp[:0], time.DateOnly+"T15:04:05.000Z ")
		}
		line = append(line, l.stamp...)
		if e.Ongoing {
			line = append(line, "still "...)
		}
		line = AppendText(line, e, l.stacks, l.style)
	}
	if _, err := l.w.Write(line); err != nil {
		l.failed.Store(true)
	}
}

// Close writes what is left, and returns the first error.
func (l *Lister) Close() error {
	l.full <- l.batch
	close(l.full)
	l.writing.Wait()
	return l.w.Flush()
}
