package pin

import (
	"sync/atomic"
	"time"
)

// turn is the time that a pool allows for each poll.
const turn = 1500 * time.Microsecond

// A Pool keeps the cost of many trackers near that of a few. Those of processes
// with fresh pins take turns among themselves, and so stay fast; the others take
// turns with all. The zero value is empty.
type Pool struct{ members, alert atomic.Int64 }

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
	round := turn * time.Duration(p.pool.members.Load())
	if alert {
		round = turn * time.Duration(p.pool.alert.Load())
	}
	// A second look soon after shows whether new holds last. Without it, pins
	// shorter than a round would never be noticed.
	if p.stretched = round > interval && (!p.stretched || !newHolds); !p.stretched {
		return interval
	}
	// All wake at the same instant, since waking costs more than polling.
	return round - time.Duration(now.UnixNano())%round
}
