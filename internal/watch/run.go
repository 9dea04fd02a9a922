package watch

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/proc"
	"github.com/vtdiag/vtdiag/internal/watch/poll"
)

const (
	maxInterval = 100 * time.Millisecond
	// activeTime is how long after a new pin a tracker polls at its fastest.
	activeTime = time.Second
)

// run polls until ctx is done, and then returns nil; pins that are going on stay
// open. If the source fails, as when its program exits, they end with it. It
// closes the source.
func (t *tracker) run(ctx context.Context) error {
	t.watch.open(t.process)
	defer t.watch.close()
	defer t.source.Close()
	leave := t.join(t.Pool)
	defer leave()
	defer t.warnIfSlow()
	defer func() {
		t.watch.addSeconds(t.closePage())
		t.watch.keepBrief(t.briefPins(time.Now()))
	}()
	// The last review is backdated, so that the first comes after three thresholds, or after a
	// second if that is sooner. By then the pins from before the watch are known.
	t.started = time.Now()
	t.reviewed = t.started.Add(min(3*t.Threshold-reviewEvery, 0))

	for {
		start := time.Now()
		changes, err := t.step(ctx)
		if ctx.Err() != nil {
			return nil
		}
		if err != nil {
			t.noteExit(err)
			t.endAll(ctx)
			return err
		}

		cost := time.Since(start)
		t.charge(start, cost)
		interval := max(t.interval(t.polled, len(changes.Began) > 0), t.leastInterval())
		t.planned = max(interval, changes.Rest)
		t.source.Sleep(ctx, max(interval-time.Since(t.polled), changes.Rest))
		if ctx.Err() != nil {
			t.noteGap(time.Now())
			return nil
		}
	}
}

// noteExit tells of the program's end, if err says that it has ended, and marks the pins that lasted until then.
func (t *tracker) noteExit(err error) {
	isExec := errors.Is(err, proc.ErrReplaced)
	if !isExec && !errors.Is(err, proc.ErrExited) {
		return
	}
	for _, e := range t.entries {
		if e.pin != nil {
			e.pin.Outcome = events.Exited
		}
	}
	t.watch.announceExit(t.process, time.Now(), isExec)
}

// endAll ends the pins of a program that has gone, or can no longer be read.
func (t *tracker) endAll(ctx context.Context) {
	all := poll.Changes{Ended: slices.Collect(maps.Keys(t.entries))}
	_ = t.update(ctx, time.Now(), all) // With nothing to inspect it cannot fail.
}

// noteGap reports whether the time from the last poll to now is a gap, and if so counts it.
func (t *tracker) noteGap(now time.Time) bool {
	if t.polled.IsZero() || !t.isGap(now.Sub(t.polled), t.planned) {
		return false
	}
	t.watch.gap(t.polled, now)
	return true
}

// baseInterval returns the time between polls that nothing hastens or holds back.
//
// A pin is reported once two looks, a threshold apart, have found it. So it is certain to be
// if it lasts the threshold, one interval, and what the timers are late by. Waking up is most of a
// tracker's cost, so unless it is thorough it polls at its fastest only while there are new pins to time.
func (o Options) baseInterval(isActive bool) time.Duration {
	interval := o.Threshold * 3 / 4
	if isActive {
		interval = o.Threshold / 2
	}
	if o.Thorough {
		interval = min(interval, max(o.Threshold/20, time.Millisecond))
	}
	return min(interval, maxInterval)
}

// interval returns the time from the poll at now to the next.
func (t *tracker) interval(now time.Time, hasNewHolds bool) time.Duration {
	isActive := now.Sub(t.lastReportAt) < activeTime
	interval := t.baseInterval(isActive)
	if t.untilThreshold > 0 {
		return min(interval, t.untilThreshold)
	}
	return t.untilTurn(now, interval, isActive, hasNewHolds)
}

func (t *tracker) step(ctx context.Context) (poll.Changes, error) {
	changes, err := t.source.Poll(ctx)
	if err != nil {
		return changes, err
	}
	// The time is taken afterwards, so that no hold is dated too early if vtdiag is held up in the poll.
	now := time.Now()
	if t.polled.IsZero() {
		t.watch.logbook.addProgram()
	}
	if gauge, ok := t.source.(poll.Gauge); ok && t.Gauge != nil {
		if err := t.Gauge(gauge); err != nil {
			return changes, err
		}
	}
	if err := t.update(ctx, now, changes); err != nil {
		return changes, err
	}
	t.reviewIfDue(ctx, now, changes.Rest)
	return changes, nil
}
