//go:build linux

package jvm

import (
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/watch/poll"
)

// Uses implements [poll.Gauge]. Unlike a dump it does not stop for the stacks of running tasks.
func (p *poller) Uses() ([]poll.Use, error) {
	p.uses = p.uses[:0]
	blockers := p.kernel.Blockers()
	for _, s := range p.slots {
		if !s.isCarrier {
			continue
		}
		hasTask := s.hasTask
		if s.wait != nil && s.wait.pinned == nil {
			seen, err := p.observe(s.carrier, blockers)
			if err != nil {
				return nil, p.explain(err)
			}
			if seen.Verdict == poll.Pinned {
				s.wait.pinned = &seen.Task
			}
			hasTask = seen.Verdict != poll.Idle
		}
		clock := p.clocks.Read(s.TID)
		use := poll.Use{Carrier: s.Carrier, State: events.Idle, Ran: clock.Ran, Waited: clock.Waited}
		switch {
		case s.wait != nil && s.wait.pinned != nil:
			use.State, use.Task = events.CarrierState(s.wait.pinned.Pin.Reason), s.wait.pinned
		case hasTask:
			use.State = events.Running
		}
		p.uses = append(p.uses, use)
	}
	return p.uses, nil
}
