package pin

import (
	"errors"
	"regexp"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
)

// DefaultThreshold is that of the JDK's event for a pinned virtual thread.
const DefaultThreshold = 20 * time.Millisecond

var errThreshold = errors.New("the threshold must be a duration of 1ms or more, such as 20ms or 1s")

// CheckThreshold says what is allowed, unless d is.
func CheckThreshold(d time.Duration) error {
	if d < time.Millisecond {
		return errThreshold
	}
	return nil
}

// ParseThreshold parses and checks a threshold.
func ParseThreshold(text string) (time.Duration, error) {
	d, _ := time.ParseDuration(text) // zero fails the check
	return d, CheckThreshold(d)
}

// Options configure a [Tracker].
type Options struct {
	// Threshold is the age at which a pin is reported. Zero means [DefaultThreshold].
	Threshold time.Duration
	// Ignore leaves out a pin if it matches its blocker, or a function on its stack.
	Ignore *regexp.Regexp

	Stream *events.Stream
	// Board, if set, keeps the counters.
	Board *Board
	// Pool, if set, shares one budget with the trackers of other processes.
	Pool *Pool
	// Found is told of each finding when it appears, and Note of what the watch
	// cannot do. They may be nil, and must not block.
	Found func(dump.Process, dump.Finding)
	Note  func(string)
}

// Tell passes text to Note, if that is set.
func (o Options) Tell(text string) {
	if o.Note != nil {
		o.Note(text)
	}
}

// Publish counts e, and passes it to the subscribers.
func (o Options) Publish(e events.Event) {
	if o.Board != nil {
		o.Board.count(&e)
	}
	o.Stream.Publish(e)
}
