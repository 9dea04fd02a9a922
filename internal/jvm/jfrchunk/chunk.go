package jfrchunk

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/vtdiag/vtdiag/events"
)

const (
	// Magic opens each chunk.
	Magic = "FLR\x00"
	// maxChunk is a hundred times what a JVM writes by default.
	maxChunk = 1 << 30

	// updating is the state of a header that is being written.
	updating = 255
)

// The ids of the two events that every chunk has.
const (
	MetadataEvent   = 0
	CheckpointEvent = 1
)

// A Header opens a chunk, in big-endian order.
type Header struct {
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

// HeaderSize is the size of an encoded [Header].
const HeaderSize = 68

func parseHeader(data []byte) (h Header, err error) {
	_, err = binary.Decode(data, binary.BigEndian, &h)
	switch {
	case err != nil || string(h.Magic[:]) != Magic:
		return h, errors.New("no chunk of a flight recording starts here")
	case h.Major != 2:
		return h, fmt.Errorf("the chunk has the format %d.%d, and not 2 as since JDK 11", h.Major, h.Minor)
	case h.Size < HeaderSize || h.TicksPerSecond <= 0:
		return h, errors.New("the chunk's header is corrupt")
	case h.Size > maxChunk:
		return h, errors.New("the chunk is corrupt, or above the limit of 1 GiB")
	}
	return h, nil
}

// A chunk is a part of a recording that stands alone. It can be read as it grows.
type chunk struct {
	Header
	data []byte // from the start of the header
	next int    // the first event that has not been read

	knownMetadata
	constants
	// remarks has the latest that have been read, of this chunk and of those before it.
	remarks []Remark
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
	pos := max(c.next, HeaderSize)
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
		}
		pos += int(size)
		if !more {
			break
		}
	}
	return pos, nil
}

// read yields the events that have been added to c.data. It takes three passes,
// since an event may come before its constants, and those before their metadata.
// Each pass stops at a fault, so all that is before one is yielded.
func (c *chunk) read(yield Visitor) error {
	var last cursor
	end, errScan := c.scan(len(c.data), func(id uint64, body *cursor) bool {
		if id == MetadataEvent {
			last = *body
			last.data = last.data[:body.end]
		}
		return true
	})
	_, _, _ = last.uint(), last.uint(), last.uint() // its time, duration and id
	if start := last.pos; !last.bad && string(last.data[start:]) != c.encoded {
		c.knownMetadata = knownMetadata{encoded: string(last.data[start:]), classes: parseMetadata(&last)}
		if last.bad {
			return placedError{start, "the metadata are corrupt"}
		}
	}
	if c.classes == nil && end > HeaderSize {
		return placedError{end, "the chunk ends before its metadata"}
	}

	end, errConstants := c.scan(end, func(id uint64, body *cursor) bool {
		if id == CheckpointEvent {
			c.checkpoint(body)
		}
		return true
	})
	var e events.Event
	var errEvents error
	c.next, errEvents = c.scan(end, func(id uint64, body *cursor) bool {
		t := c.classes[id]
		switch {
		case t == nil || id <= CheckpointEvent:
		case t.kind != "":
			c.event(t, body, &e)
			return body.overran() || yield(&e, t.name == PinBeganClass)
		case t.name == FindingClass || t.name == ExitClass:
			c.addRemark(t, body)
		}
		return true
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
