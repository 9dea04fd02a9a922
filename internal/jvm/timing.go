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
	var pinned sites.Times
	var window time.Duration
	// lasting has, by their tasks' ids, the pins that have been there at each look.
	var lasting map[uint64]*dump.Task
	pins := 0
	for start, last := time.Now(), time.Now(); ; {
		if _, err := poller.Poll(ctx); err != nil {
			return err
		}
		uses, err := poller.Uses()
		if err != nil {
			return err
		}
		now, before := time.Now(), lasting
		lasting = map[uint64]*dump.Task{}
		for _, use := range uses {
			if use.Task == nil || use.Custom {
				continue
			}
			pinned.Add(use.Task.Pin, now.Sub(last))
			if before == nil || before[use.Task.ID] == use.Task {
				lasting[use.Task.ID] = use.Task
			}
		}
		last, window, pins = now, now.Sub(start), max(pins, len(lasting))
		if window >= pressureTime || (window >= lastingTime && len(lasting) == pins) {
			break
		}
		if !pace.Sleep(ctx, gaugeEvery) {
			return context.Cause(ctx)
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
