package watch

import (
	"sync/atomic"
	"time"

	"github.com/vtdiag/vtdiag/internal/watch/census"
	"github.com/vtdiag/vtdiag/internal/watch/pace"
)

// A Pool keeps the cost of many trackers near that of a few. Those of programs with recent
// pins take turns among themselves, and so stay fast; the others take turns with all.
type Pool struct {
	// Turn is the time that it allows for each poll.
	Turn time.Duration
	// members counts the trackers, and active those of them with recent pins.
	members, active atomic.Int64
	// censuses is the budget that their censuses share.
	censuses census.Budget
}

// round returns the time in which every member is polled. It is zero for a nil pool.
func (p *Pool) round() time.Duration {
	if p == nil {
		return 0
	}
	return p.Turn * time.Duration(p.members.Load())
}

// A membership is a tracker's place in a pool.
type membership struct {
	pool     *Pool // or nil
	isActive bool
	// waitedForTurn says that the last interval was a whole round of the pool.
	waitedForTurn bool
}

func (m *membership) join(pool *Pool) (leave func()) {
	if pool == nil {
		return func() {}
	}
	m.pool = pool
	pool.members.Add(1)
	return func() {
		m.setActive(false)
		pool.members.Add(-1)
	}
}

func (m *membership) setActive(isActive bool) {
	switch {
	case isActive && !m.isActive:
		m.pool.active.Add(1)
	case !isActive && m.isActive:
		m.pool.active.Add(-1)
	}
	m.isActive = isActive
}

// untilTurn returns the time to the next poll, for a tracker that wants interval.
func (m *membership) untilTurn(now time.Time, interval time.Duration, isActive, hasNewHolds bool) time.Duration {
	if m.pool == nil {
		return interval
	}
	m.setActive(isActive)
	round := m.pool.round()
	if isActive {
		round = m.pool.Turn * time.Duration(m.pool.active.Load())
	}
	switch {
	case round <= interval:
		m.waitedForTurn = false
		return pace.UntilTick(now, interval)
	case m.waitedForTurn && hasNewHolds:
		// A second look soon after shows whether new holds last. Without it, pins
		// shorter than a round would never be noticed.
		m.waitedForTurn = false
		return interval
	default:
		m.waitedForTurn = true
		return pace.UntilTick(now, round)
	}
}
