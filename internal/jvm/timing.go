//go:build linux

package jvm

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/pin"
)

const (
	// lastingTime is how long pins must stay as they are to count as lasting.
	lastingTime = pin.DefaultThreshold
	// pressureTime is how long brief pins are measured for.
	pressureTime = 200 * time.Millisecond
	gaugeEvery   = 4 * time.Millisecond
)

// timePins watches for a moment a JVM in which most carriers are pinned, since one look cannot
// tell a standstill from many brief pins. It gives an age to the pins of d that last. If
// some do not, it measures how much of the carriers' time pins take.
func (r *reader) timePins(ctx context.Context, d *dump.Dump) error {
	gauge := &Gauge{poller: r.newPoller()}
	defer gauge.Close()
	pressure := new(dump.Pressure)
	// lasting has, by their tasks' ids, the pins that have been there at each look.
	var lasting map[uint64]*dump.Task
	pins := 0
	for start, last := time.Now(), time.Now(); ; {
		uses, err := gauge.Read()
		if err != nil {
			return err
		}
		now, before := time.Now(), lasting
		lasting = map[uint64]*dump.Task{}
		for _, use := range uses {
			if use.Task == nil || use.Custom {
				continue
			}
			addPinnedTime(pressure, use.Task.Pin, now.Sub(last))
			if before == nil || before[use.Task.ID] == use.Task {
				lasting[use.Task.ID] = use.Task
			}
		}
		last, pressure.Window, pins = now, now.Sub(start), max(pins, len(lasting))
		if pressure.Window >= pressureTime || (pressure.Window >= lastingTime && len(lasting) == pins) {
			break
		}
		if !pin.Sleep(ctx, gaugeEvery) {
			return context.Cause(ctx)
		}
	}

	if pressure.Window >= pressureTime {
		slices.SortFunc(pressure.Sites, func(a, b dump.PinnedTime) int { return cmp.Compare(b.Time, a.Time) })
		d.Pressure = pressure
	}
	for _, task := range d.Tasks {
		if same := lasting[task.ID]; same != nil && task.Pin != nil && same.Pin.Site == task.Pin.Site {
			task.Pin.Age, task.Pin.AtLeast = pressure.Window, true
		}
	}
	return nil
}

func addPinnedTime(pressure *dump.Pressure, pin *dump.Pin, d time.Duration) {
	i := slices.IndexFunc(pressure.Sites, func(s dump.PinnedTime) bool {
		return s.Pin.Reason == pin.Reason && s.Pin.Site == pin.Site && s.Pin.Holder == pin.Holder
	})
	if i < 0 {
		i, pressure.Sites = len(pressure.Sites), append(pressure.Sites, dump.PinnedTime{Pin: *pin})
	}
	pressure.Sites[i].Time += d
}
