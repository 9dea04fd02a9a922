package jfrchunk

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/vtdiag/vtdiag/events"
)

// A Visitor is called with each event, which is valid during the call, until it returns false.
// isPinBegan marks an event of [PinBeganClass].
type Visitor func(e *events.Event, isPinBegan bool) bool

// An Ending is what is known once a recording has been read.
type Ending struct {
	// Start is the start of the first chunk, and Time the end of the last that was read.
	Start, Time time.Time
	Remarks     []Remark
	// Unfinished says that a JVM had not closed a chunk.
	Unfinished bool
}

// ReadAll visits the events of a recording, and holds one chunk in memory at a time.
// It returns a fault, with its place, after all that came before it.
func ReadAll(r io.Reader, visit Visitor) (Ending, error) {
	var (
		in      = bufio.NewReader(r)
		ending  Ending
		c       chunk
		stopped bool
	)
	for offset := 0; !stopped; offset += len(c.data) {
		start, errRead := in.Peek(HeaderSize)
		h, err := parseHeader(start)
		switch {
		case errRead != nil && !errors.Is(errRead, io.EOF):
			return ending, fmt.Errorf("at byte %d: %w", offset, errRead)
		case len(start) == 0 && offset == 0:
			return ending, errors.New("it is empty")
		case len(start) == 0, err != nil && ending.Unfinished: // a JVM may have written past its last flush
			return ending, nil
		case err != nil && offset == 0 && !bytes.HasPrefix(start, []byte(Magic)):
			return ending, errors.New("at byte 0: it is no flight recording; vtdiag dump reads dumps and logs")
		case err != nil:
			return ending, fmt.Errorf("at byte %d: %w", offset, err)
		}

		data, errRead := readMore(c.data[:0], in, int(h.Size))
		c = chunk{Header: h, data: data, knownMetadata: c.knownMetadata, remarks: c.remarks}
		err = c.read(func(e *events.Event, isPinBegan bool) bool {
			stopped = !visit(e, isPinBegan)
			return !stopped
		})
		if offset == 0 {
			ending.Start = time.Unix(0, h.StartNanos)
		}
		ending.Time, ending.Remarks = time.Unix(0, h.StartNanos+h.Duration), c.remarks
		switch fault, isFaulty := errors.AsType[placedError](err); {
		case errors.Is(errRead, io.EOF), errors.Is(errRead, io.ErrUnexpectedEOF):
			return ending, fmt.Errorf("at byte %d: it is cut off, %d bytes before the end of a chunk",
				offset+len(data), int(h.Size)-len(data))
		case errRead != nil:
			return ending, fmt.Errorf("at byte %d: %w", offset+len(data), errRead)
		case isFaulty:
			return ending, fmt.Errorf("at byte %d: %w", offset+fault.offset, fault)
		case h.State != 0:
			ending.Unfinished = true
		}
	}
	return ending, nil
}

// readMore appends from r until data has the given size. It allocates in step
// with what is really there, whatever size a header has claimed.
func readMore(data []byte, r io.Reader, size int) ([]byte, error) {
	const firstStep = 1 << 20
	for len(data) < size {
		step := min(size-len(data), max(3*len(data), firstStep))
		data = slices.Grow(data, step)
		n, err := io.ReadFull(r, data[len(data):][:step])
		data = data[:len(data)+n]
		if err != nil {
			return data, err
		}
	}
	return data, nil
}
