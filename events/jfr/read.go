// Package jfr reads the four events from the recordings of the JDK's Flight Recorder.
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

	"github.com/vtdiag/vtdiag/events"
)

// ErrUnfinished means that a recording's writer had not closed it: it crashed,
// or still runs. All that it had flushed has been read.
var ErrUnfinished = errors.New("the recording was not closed, so it may lack its last second")

// Read yields the events of a recording in the order in which they are stored,
// which is not that of time. An event is valid until the next. A pin that has
// ended is yielded once, not twice as on a stream.
//
// A fault is yielded last, with its place, after all that could be read.
func Read(r io.Reader) iter.Seq2[*events.Event, error] {
	return func(yield func(*events.Event, error) bool) {
		more := true
		err := read(bufio.NewReader(r), func(e *events.Event) bool {
			more = more && yield(e, nil)
			return more
		}, &more)
		if err != nil && more {
			yield(nil, err)
		}
	}
}

func read(r *bufio.Reader, yield func(*events.Event) bool, more *bool) error {
	var buffer bytes.Buffer
	var unfinished error
	for offset := 0; *more; offset += buffer.Len() {
		start, errRead := r.Peek(headerSize)
		h, err := parseHeader(start)
		switch {
		case errRead != nil && !errors.Is(errRead, io.EOF):
			return errRead
		case len(start) == 0 && offset == 0:
			return errors.New("it is empty")
		case len(start) == 0, err != nil && unfinished != nil:
			return unfinished
		case err != nil:
			return fmt.Errorf("at byte %d: %w", offset, err)
		}

		// The buffer grows with what is really there, whatever the header claims.
		buffer.Reset()
		_, errRead = io.CopyN(&buffer, r, h.Size)
		c := chunk{header: h, data: buffer.Bytes()}
		fault, faulty := errors.AsType[placedError](c.read(yield))
		switch {
		case errors.Is(errRead, io.EOF):
			return fmt.Errorf("at byte %d: it is cut off, %d bytes before the end of a chunk", offset+buffer.Len(), int(h.Size)-buffer.Len())
		case errRead != nil:
			return fmt.Errorf("at byte %d: %w", offset+buffer.Len(), errRead)
		case faulty:
			return fmt.Errorf("at byte %d: %w", offset+fault.offset, fault)
		case h.State != 0:
			unfinished = ErrUnfinished
		}
	}
	return nil
}
