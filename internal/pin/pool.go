package pin

import (
	"sync/atomic"
	"time"
)

// A Pool keeps the cost of many trackers near that of a few. Those of processes
// with fresh pins take turns among themselves, and so stay fast; the others take
// turns with all.
type Pool struct {
	// Turn is the time that it allows for each poll.
	Turn           time.Duration
	members, alert atomic.Int64
}

// UntilTick returns the time from now to the next multiple of period. All who sleep
// that long wake at one instant, which pays since waking costs more than polling.
func UntilTick(now time.Time, period time.Duration) time.Duration {
	return period - time.Duration(now.UnixNano())%period
}

// pace is a tracker's place in a pool.
type pace struct {
	pool      *Pool // or nil
	alert     bool
	stretched bool // the last interval was
}

func (p *pace) join(pool *Pool) (leave func()) {
	if p.pool = pool; pool == nil {
		return func() {}
	}
	pool.members.Add(1)
	return func() {
		p.setAlert(false)
		pool.members.Add(-1)
	}
}

func (p *pace) setAlert(alert bool) {
	switch {
	case alert && !p.alert:
		p.pool.alert.Add(1)
	case !alert && p.alert:
		p.pool.alert.Add(-1)
	}
	p.alert = alert
}

// stretch returns the time to the next poll, for a tracker that wants interval.
func (p *pace) stretch(now time.Time, interval time.Duration, alert, newHolds bool) time.Duration {
	if p.pool == nil {
		return interval
	}
	p.setAlert(alert)
	round := p.pool.Turn * time.Duration(p.pool.members.Load())
	if alert {
		round = p.pool.Turn * time.Duration(p.pool.alert.Load())
	}
	if round <= interval {
		p.stretched = false
		return UntilTick(now, interval)
	}
	// A second look soon after shows whether new holds last. Without it, pins
	// shorter than a round would never be noticed.
	if p.stretched = !p.stretched || !newHolds; !p.stretched {
		return interval
	}
	return UntilTick(now, round)
}
