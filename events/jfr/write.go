package jfr

import (
	"cmp"
	"encoding/binary"
	"io"
	"time"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/jvm/jfrchunk"
	"github.com/vtdiag/vtdiag/internal/watch/sites"
)

// A Writer writes the events of a stream as a recording that Java's tools read
// too. Each flush is a whole chunk in one write, so any run of its chunks is a
// recording. A Writer is not safe for concurrent use.
type Writer struct {
	w io.Writer
	// epoch is tick zero, in nanoseconds. The JDK reads all chunks with the first one's.
	epoch int64
	began int64 // the chunk

	pools
	events, body encoder
	// open has the pins that go on, and unwritten those of them that no chunk tells of yet.
	open, unwritten sites.Open
}

// NewWriter returns a writer of a recording that begins at start.
func NewWriter(w io.Writer, start time.Time) *Writer {
	writer := &Writer{w: w, epoch: start.UnixNano(), began: start.UnixNano()}
	writer.reset()
	return writer
}

// Add adds an event to the next chunk. A pin is stored once, although it is added
// when it begins and when it ends.
func (w *Writer) Add(e *events.Event) {
	ticks := w.ticks(e.Began())
	task := func(b encoder) encoder {
		return b.uints(w.group(e.PID, &e.Task), e.Task.ID, e.Task.Scope-cmp.Or(e.Task.Parent, e.Task.Scope))
	}
	switch e.Kind {
	case events.Start:
		w.add(task(w.body.uints(idStart, ticks)))
	case events.End:
		w.add(task(w.body.uints(idEnd, ticks, uint64(e.Duration))).uint(w.string(string(e.Outcome))))
	case events.SubmitFailed:
		body := task(w.body.uints(idSubmitFailed, ticks))
		w.add(body.uints(w.stack(e.Stack), w.string(cmp.Or(e.Detail, string(e.Reason))), w.context(e)))
	case events.Pinned:
		if !e.Ongoing {
			w.open.End(e)
			w.unwritten.End(e)
			w.addPin(idPinned, e)
		} else if pin := new(*e); w.open.Begin(pin) {
			w.unwritten.Begin(pin)
		}
	}
}

func (w *Writer) addPin(class uint64, e *events.Event) {
	var carrier uint64
	if e.Carrier.TID != 0 {
		carrier = w.thread(e.PID, e.Carrier.TID, events.Task{})
	}
	body := w.body.uints(class, w.ticks(e.Began()), uint64(e.Duration))
	body = body.uints(w.thread(e.PID, 0, e.Task), w.stack(e.Stack))
	w.add(body.uints(w.string(e.BlockedOn), w.string(string(e.Reason)), carrier, uint64(e.Task.Age), w.context(e)))
}

func (w *Writer) ticks(t time.Time) uint64 { return uint64(t.UnixNano() - w.epoch) }

func (w *Writer) add(body encoder) { w.events, w.body = w.events.event(body), body[:0] }

// Buffered returns about how many bytes wait for [Writer.Flush].
func (w *Writer) Buffered() int { return len(w.events) + w.size() }

// Repeat has the next chunk tell again of the pins that go on. Call it when
// earlier chunks have been dropped.
func (w *Writer) Repeat() {
	for pin := range w.open.All() {
		w.unwritten.Begin(pin)
	}
}

// Flush writes a chunk that ends at now, unless there is nothing new. The pins
// that go on are in it too, in case the recording is never closed.
func (w *Writer) Flush(now time.Time) error {
	for _, pin := range w.unwritten.OldestFirst() {
		w.addPin(idPinBegan, pin)
	}
	w.unwritten.Clear()
	if len(w.events) == 0 {
		return nil
	}
	return w.writeChunk(now)
}

// Close writes the last chunk, in which the pins that go on are marked as Ongoing,
// and last until end. It does not close the underlying writer.
func (w *Writer) Close(end time.Time) error {
	for _, pin := range w.open.OldestFirst() {
		extend(pin, end)
		w.addPin(idPinned, pin)
	}
	w.open.Clear()
	w.unwritten.Clear()
	return w.writeChunk(end)
}

// extend makes a pin last until end.
func extend(pin *events.Event, end time.Time) {
	if end.After(pin.Time) {
		pin.Duration, pin.Time = end.Sub(pin.Began()), end.UTC()
	}
}

func (w *Writer) writeChunk(end time.Time) error {
	const compressedIntegers = 1
	h := jfrchunk.Header{
		Magic: [4]byte([]byte(jfrchunk.Magic)), Major: 2, Minor: 1, Flags: compressedIntegers,
		Metadata:   jfrchunk.HeaderSize,
		StartNanos: w.began, Duration: max(end.UnixNano()-w.began, 0),
		StartTicks: w.began - w.epoch, TicksPerSecond: int64(time.Second),
	}
	// With the events last, a chunk that is cut off can be read up to the cut.
	chunk := make(encoder, jfrchunk.HeaderSize, jfrchunk.HeaderSize+len(metadata())+w.Buffered()+256).event(metadata())
	h.Checkpoint = int64(len(chunk))
	chunk = append(chunk.event(w.checkpoint()), w.events...)
	h.Size = int64(len(chunk))
	_, _ = binary.Encode(chunk, binary.BigEndian, h) // it has the room

	w.began, w.events = w.began+h.Duration, w.events[:0]
	w.reset()
	_, err := w.w.Write(chunk)
	return err
}
