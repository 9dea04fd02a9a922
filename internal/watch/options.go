package watch

import (
	"errors"
	"regexp"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/target/focus"
	"github.com/vtdiag/vtdiag/internal/watch/poll"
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

// Options say how to watch. The zero value is the default.
type Options struct {
	// Threshold is the age at which a pin is reported. Zero means [DefaultThreshold].
	Threshold time.Duration
	// Ignore leaves out a pin if it matches its blocker, or a function on its stack.
	Ignore *regexp.Regexp
	// App adds to the code that counts as the application's, in which sites lie.
	App focus.App

	// Thorough polls so often that a pin of 1.25 times the threshold is caught, at several times the cost.
	Thorough bool
	// OnPin, if set, is called with each pin when it is reported. Unlike a subscriber it misses none,
	// and it holds up the next poll. The pins of different programs can come at once.
	OnPin func(*dump.Pin)

	// JFR starts a flight recording in a JVM, for its failed submits.
	JFR bool
	// Lifecycle implies JFR, and asks for starts and ends too, which triple the cost of a spawn.
	Lifecycle bool

	// Census counts every task as often as its budget allows, and raises the findings of "why".
	Census bool

	// Pool, if set, shares one budget with the watches of other processes.
	Pool *Pool
	// Gauge, if set, is called after each poll of a source that can tell what every carrier
	// does. It holds up the next poll, and an error ends the watch.
	Gauge func(poll.Gauge) error
}
