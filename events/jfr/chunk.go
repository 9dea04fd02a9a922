package jfr

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/vtdiag/vtdiag/events"
)

const (
	magic = "FLR\x00"
	// maxChunk is a hundred times what a JVM writes by default.
	maxChunk = 1 << 30

	// The ids of the two events that every chunk has.
	metadataEvent, checkpointEvent = 0, 1
	// updating is the state of a header that is being written.
	updating = 255
)

// A header opens a chunk, in big-endian order.
type header struct {
	Magic                      [4]byte
	Major, Minor               uint16
	Size, Checkpoint, Metadata int64
	StartNanos, Duration       int64
	StartTicks, TicksPerSecond int64
	// State is zero once the chunk is finished. Until then it changes with each flush.
	State uint8
	_     [2]byte
	Flags uint8
}

const headerSize = 68

func parseHeader(data []byte) (h header, err error) {
	_, err = binary.Decode(data, binary.BigEndian, &h)
	switch {
	case err != nil || string(h.Magic[:]) != magic:
		return h, errors.New("no chunk of a flight recording starts here")
	case h.Major != 2:
		return h, fmt.Errorf("the chunk has the format %d.%d, and not 2 as since JDK 11", h.Major, h.Minor)
	case h.Size < headerSize || h.TicksPerSecond <= 0:
		return h, errors.New("the chunk's header is corrupt")
	case h.Size > maxChunk:
		return h, errors.New("the chunk is corrupt, or above the limit of 1 GiB")
	}
	return h, nil
}

// A chunk is a part of a recording that stands alone. It can be read as it grows.
type chunk struct {
	header
	data []byte // from the start of the header
	next int    // the first event that has not been read

	knownMetadata
	constants
}

// knownMetadata spare the parsing of metadata that the chunk before had too.
type knownMetadata struct {
	encoded string
	classes map[uint64]*class
}

// A placedError is a fault at an offset in a chunk.
type placedError struct {
	offset int
	what   string
}

func (e placedError) Error() string { return e.what }

// scan calls visit with the id and body of each event from c.next up to end,
// while it returns true. It returns where it stopped.
func (c *chunk) scan(end int, visit func(id uint64, body *cursor) bool) (int, error) {
	var body cursor
	pos := max(c.next, headerSize)
	for pos < end {
		body = cursor{data: c.data[:end], pos: pos}
		size, id := body.uint(), body.uint()
		if body.bad || size < uint64(body.pos-pos) || size > uint64(end-pos) {
			return pos, placedError{pos, "an event is cut off or corrupt"}
		}
		body.end = pos + int(size)
		more := visit(id, &body)
		if body.overran() {
			return pos, placedError{pos, "an event does not match its metadata"}
		} else if pos += int(size); !more {
			break
		}
	}
	return pos, nil
}

// read yields the events that have been added to c.data. It takes three passes,
// since an event may come before its constants, and those before their metadata.
// Each pass stops at a fault, so all that is before one is yielded.
func (c *chunk) read(yield func(e *events.Event, pinBegan bool) bool) error {
	var last cursor
	end, errScan := c.scan(len(c.data), func(id uint64, body *cursor) bool {
		if id == metadataEvent {
			last = *body
			last.data = last.data[:body.end]
		}
		return true
	})
	_, _, _ = last.uint(), last.uint(), last.uint() // its time, duration and id
	if start := last.pos; !last.bad && string(last.data[start:]) != c.encoded {
		if c.knownMetadata = (knownMetadata{string(last.data[start:]), parseMetadata(&last)}); last.bad {
			return placedError{start, "the metadata are corrupt"}
		}
	}
	if c.classes == nil && end > headerSize {
		return placedError{end, "the chunk ends before its metadata"}
	}

	end, errConstants := c.scan(end, func(id uint64, body *cursor) bool {
		if id == checkpointEvent {
			c.checkpoint(body)
		}
		return true
	})
	var e events.Event
	var errEvents error
	c.next, errEvents = c.scan(end, func(id uint64, body *cursor) bool {
		t := c.classes[id]
		if t == nil || id <= checkpointEvent || t.kind == "" {
			return true
		}
		c.event(t, body, &e)
		return body.overran() || yield(&e, t.name == pinBeganClass)
	})
	return cmp.Or(errEvents, errConstants, errScan)
}

func (c *chunk) duration(ticks uint64) time.Duration {
	if c.TicksPerSecond == int64(time.Second) {
		return time.Duration(ticks)
	}
	return time.Duration(float64(int64(ticks)) * float64(time.Second) / float64(c.TicksPerSecond))
}

func (c *chunk) time(ticks uint64) time.Time {
	return time.Unix(0, c.StartNanos+int64(c.duration(ticks-uint64(c.StartTicks)))).UTC()
}
