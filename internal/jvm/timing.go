//go:build linux

package jvm

import (
	"context"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/watch/pace"
	"github.com/vtdiag/vtdiag/internal/watch/sites"
)

const (
	// lastingTime is how long pins must stay as they are to count as lasting.
	lastingTime = 20 * time.Millisecond
	// pressureTime is how long brief pins are measured for.
	pressureTime = 200 * time.Millisecond
	gaugeEvery   = 4 * time.Millisecond
)

// timePins watches for a moment a JVM in which most carriers are pinned, since one look cannot
// tell a standstill from many brief pins. It gives an age to the pins of d that last. If
// some do not, it measures how much of the carriers' time pins take.
func (r *reader) timePins(ctx context.Context, d *dump.Dump) error {
	poller := r.newPoller()
	defer poller.clocks.Close()
	if err := poller.pollUntilRead(ctx); err != nil {
		return err
	}
	// Waits are numbered as they begin, so those up to this number have been there from the start.
	firstWaits := poller.waits
	var pinned sites.Times
	var window time.Duration
	var lasting map[uint64]*dump.Task
	mostLasting := 0
	for start := time.Now(); ; {
		uses, err := poller.Uses()
		if err != nil {
			return err
		}
		step := time.Since(start) - window
		window += step
		for _, use := range uses {
			if use.Task != nil && !use.Custom {
				pinned.Add(use.Task.Pin, step)
			}
		}
		var undecided int
		lasting, undecided = poller.pinsAmong(firstWaits)
		mostLasting = max(mostLasting, len(lasting))
		allLast := len(lasting) > 0 && len(lasting) == mostLasting && undecided == 0
		if window >= pressureTime || (window >= lastingTime && allLast) {
			break
		}
		if !pace.Sleep(ctx, gaugeEvery) {
			return context.Cause(ctx)
		}
		if _, err := poller.Poll(ctx); err != nil {
			return err
		}
	}

	if window >= pressureTime {
		d.Pressure = &dump.Pressure{Window: window, Sites: pinned.Ranked()}
	}
	for _, task := range d.Tasks {
		if same := lasting[task.ID]; same != nil && task.Pin != nil && same.Pin.Site == task.Pin.Site {
			task.Pin.Age, task.Pin.AtLeast = window, true
		}
	}
	return nil
}

// pollUntilRead polls until a poll has read the JVM. One that meets a collection sees no thread at all.
func (p *poller) pollUntilRead(ctx context.Context) error {
	for {
		if _, err := p.Poll(ctx); err != nil || !p.failures.ongoing() {
			return err
		}
		if p.failures.pausedFor(time.Now()) > longPause {
			return errPaused
		}
		if !pace.Sleep(ctx, retryAfter) {
			return context.Cause(ctx)
		}
	}
}

// pinsAmong looks at those of the first n waits that go on, on the JDK's own carriers. It returns the
// pinned tasks by their ids, and counts the other waits, such as those whose look a collection has spoilt.
func (p *poller) pinsAmong(n uint64) (pins map[uint64]*dump.Task, undecided int) {
	pins = map[uint64]*dump.Task{}
	for _, s := range p.slots {
		switch {
		case s.wait == nil || s.wait.hold.Task > n || s.Custom:
		case s.wait.pinned == nil:
			undecided++
		default:
			pins[s.wait.pinned.ID] = s.wait.pinned
		}
	}
	return pins, undecided
}
