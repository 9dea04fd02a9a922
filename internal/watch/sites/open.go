package sites

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/vtdiag/vtdiag/events"
)

// DefaultMaxOpen is how many pins an [Open] holds by default.
const DefaultMaxOpen = 1 << 18

// Open holds the pins that have begun and not ended. It is bounded, since they would pile
// up if their ends were lost. The zero value is empty.
type Open struct {
	// Max is how many it holds. Zero means [DefaultMaxOpen].
	Max  int
	pins map[events.PinID]*events.Event
}

// Begin keeps the first event of a pin, and reports whether there was room for it.
func (o *Open) Begin(e *events.Event) bool {
	if len(o.pins) >= cmp.Or(o.Max, DefaultMaxOpen) {
		return false
	}
	if o.pins == nil {
		o.pins = map[events.PinID]*events.Event{}
	}
	o.pins[e.PinID()] = e
	return true
}

// End forgets the pin of an event. It returns the pin's first event, or nil if that was not kept.
func (o *Open) End(e *events.Event) (first *events.Event) {
	if len(o.pins) == 0 {
		return nil
	}
	first = o.pins[e.PinID()]
	delete(o.pins, e.PinID())
	return first
}

// Clear forgets all pins.
func (o *Open) Clear() { clear(o.pins) }

// All yields the first event of each pin, in no particular order.
func (o *Open) All() iter.Seq[*events.Event] { return maps.Values(o.pins) }

// OldestFirst returns the first event of each pin.
func (o *Open) OldestFirst() []*events.Event {
	return slices.SortedFunc(o.All(), func(a, b *events.Event) int { return a.Began().Compare(b.Began()) })
}
