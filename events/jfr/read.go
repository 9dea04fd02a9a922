// Package jfr reads and writes the four events in the format of the JDK's Flight
// Recorder, under the JDK's own names.
//
// The reader follows each chunk's own metadata, so it needs no knowledge of a
// JDK's version. It holds one chunk in memory, and trusts no length in it.
package jfr

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/vtdiag/vtdiag/events"
)

// ErrUnfinished means that a JVM had not closed its recording: it crashed, or
// still runs. All that it had flushed has been read.
var ErrUnfinished = errors.New("the recording was not closed, so it may lack its last second")

// Read yields the events of a recording in the order in which they are stored,
// which is not that of time. An event is valid until the next.
//
// Unlike on a stream, a pin is yielded once. It is Ongoing if it outlasted the
// recording. A fault is yielded last, with its place, after all that could be read.
func Read(r io.Reader) iter.Seq2[*events.Event, error] {
	return func(yield func(*events.Event, error) bool) {
		in := reader{r: bufio.NewReader(r), yield: yield, open: map[events.PinID]events.Event{}}
		err := in.chunks()
		for _, pin := range slices.SortedFunc(maps.Values(in.open), func(a, b events.Event) int { return a.Began().Compare(b.Began()) }) {
			extend(&pin, in.end)
			in.stopped = in.stopped || !yield(&pin, nil)
		}
		if err != nil && !in.stopped {
			yield(nil, err)
		}
	}
}

type reader struct {
	r       *bufio.Reader
	yield   func(*events.Event, error) bool
	stopped bool
	// open has the pins that have begun, and whose own events have yet to come.
	open map[events.PinID]events.Event
	end  time.Time
	data []byte
}

func (in *reader) event(e *events.Event, began bool) bool {
	switch {
	case began && len(in.open) < maxOpen:
		in.open[e.PinID()] = *e
		return true
	case e.Kind == events.Pinned && len(in.open) > 0:
		delete(in.open, e.PinID())
	}
	in.stopped = !in.yield(e, nil)
	return !in.stopped
}

func (in *reader) chunks() error {
	var unfinished error
	var known knownMetadata
	for offset := 0; !in.stopped; offset += len(in.data) {
		start, errRead := in.r.Peek(headerSize)
		h, err := parseHeader(start)
		switch {
		case errRead != nil && !errors.Is(errRead, io.EOF):
			return fmt.Errorf("at byte %d: %w", offset, errRead)
		case len(start) == 0 && offset == 0:
			return errors.New("it is empty")
		case len(start) == 0, err != nil && unfinished != nil:
			return unfinished
		case err != nil && offset == 0 && !bytes.HasPrefix(start, []byte(magic)):
			return errors.New("at byte 0: it is no flight recording; vtdiag dump reads dumps and logs")
		case err != nil:
			return fmt.Errorf("at byte %d: %w", offset, err)
		}

		in.data, errRead = readMore(in.data[:0], in.r, int(h.Size))
		c := chunk{header: h, data: in.data, knownMetadata: known}
		fault, faulty := errors.AsType[placedError](c.read(in.event))
		known, in.end = c.knownMetadata, time.Unix(0, h.StartNanos+h.Duration)
		switch {
		case errors.Is(errRead, io.EOF), errors.Is(errRead, io.ErrUnexpectedEOF):
			return fmt.Errorf("at byte %d: it is cut off, %d bytes before the end of a chunk", offset+len(in.data), int(h.Size)-len(in.data))
		case errRead != nil:
			return fmt.Errorf("at byte %d: %w", offset+len(in.data), errRead)
		case faulty:
			return fmt.Errorf("at byte %d: %w", offset+fault.offset, fault)
		case h.State != 0:
			unfinished = ErrUnfinished
		}
	}
	return nil
}

// readMore appends from r until data has the given size. It allocates in step
// with what is really there, whatever size a header has claimed.
func readMore(data []byte, r io.Reader, size int) ([]byte, error) {
	const firstStep = 1 << 20
	for len(data) < size {
		step := min(size-len(data), max(3*len(data), firstStep))
		data = slices.Grow(data, step)
		n, err := io.ReadFull(r, data[len(data):][:step])
		if data = data[:len(data)+n]; err != nil {
			return data, err
		}
	}
	return data, nil
}
