package pin

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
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

	// JFR starts a flight recording in a JVM, for its failed submits.
	JFR bool
	// Lifecycle implies JFR, and asks for starts and ends too, which triple the cost of a spawn.
	Lifecycle bool
	Stream    *events.Stream
	// Board keeps the counters. Nil means that nobody reads them.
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
	o.Board.count(&e)
	o.Stream.Publish(e)
}

// PublishEnded publishes both events of a pin that became known only when it
// ended, unless it is too short or ignored.
func (o Options) PublishEnded(end events.Event) {
	if !o.Counts(&end) {
		return
	}
	ongoing := end
	ongoing.Ongoing = true
	o.Publish(ongoing)
	o.Publish(end)
}

// Counts reports whether a pin that has ended is long enough, and not ignored.
func (o Options) Counts(end *events.Event) bool {
	return end.Duration >= o.Threshold && !o.Ignores(end)
}

// Ignores reports whether a pin is to be left out.
func (o Options) Ignores(e *events.Event) bool {
	matches := func(f events.Frame) bool { return o.Ignore.MatchString(f.Function) }
	return o.Ignore != nil && (o.Ignore.MatchString(e.BlockedOn) || matches(e.Site) || slices.ContainsFunc(e.Stack, matches))
}

// WithDefaults returns o with a Threshold and a Board.
func (o Options) WithDefaults() Options {
	o.Threshold, o.Board = cmp.Or(o.Threshold, DefaultThreshold), cmp.Or(o.Board, new(Board))
	return o
}
