package watch

// This file keeps a locked event loop from being a new pin at each tick.
//
// A task that is locked to its carrier holds it between its waits too. So when such a wait ends, its
// pin is only paused. If the task soon waits at the same site again, the pin goes on. If it does not, or
// if the task leaves the carrier, the pin is published as having ended with its last wait.

import (
	"time"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/watch/poll"
)

// longestPause is how long a locked task may work between two waits of one pin.
const longestPause = time.Second

// A seat is a task on one carrier, whatever it does there.
type seat struct{ task, carrier uint64 }

func seatOf(hold poll.Hold) seat { return seat{hold.Task, hold.Carrier} }

// A waitingPlace is where a locked task waits again and again.
type waitingPlace struct {
	seat
	site events.Frame
}

// A pausedPin is the pin of a loop that is between two waits.
type pausedPin struct {
	pin *openPin
	// ended is when its last wait did.
	ended time.Time
}

func (t *tracker) pause(e *entry, at time.Time) {
	t.paused[waitingPlace{seatOf(e.hold), e.pin.Site}] = pausedPin{e.pin, at}
}

// resume gives e the paused pin of its loop, and reports whether there was one.
func (t *tracker) resume(e *entry) bool {
	key := waitingPlace{seatOf(e.hold), e.cause.Site}
	paused, ok := t.paused[key]
	if !ok || e.cause.Reason != events.Locked {
		return false
	}
	delete(t.paused, key)
	e.pin = paused.pin
	return true
}

// endPaused ends the paused pins that are too old to go on, and those whose tasks have left their carriers.
func (t *tracker) endPaused(now time.Time, changes poll.Changes) {
	if len(t.paused) == 0 {
		return
	}
	vacated := map[seat]bool{}
	for _, hold := range changes.Ended {
		vacated[seatOf(hold)] = true
	}
	for _, hold := range changes.Began {
		delete(vacated, seatOf(hold))
	}
	for key, paused := range t.paused {
		// The next wait is known to be a pin only once it has lasted the threshold.
		if vacated[key.seat] || now.Sub(paused.ended) > longestPause+2*t.Threshold {
			delete(t.paused, key)
			t.publishEnd(paused.pin, paused.ended)
		}
	}
}
