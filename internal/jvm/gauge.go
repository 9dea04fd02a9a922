//go:build linux

package jvm

import (
	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/kernel"
)

// A Use is what one carrier does at one moment.
type Use struct {
	events.Carrier
	// State is [events.Idle], [events.Running] or a pin's reason.
	State events.CarrierState
	// Task is set if it is pinned. The same pin gives the same pointer.
	Task *dump.Task
	// Clock is the kernel's account of the carrier.
	Clock kernel.Clock
}

// A Gauge tells again and again what each carrier does, on one goroutine. Unlike a
// dump it does not stop for the stacks of running tasks.
type Gauge struct {
	poller
	uses []Use
}

// NewGauge returns a gauge of the JVM's carriers.
func (p *Process) NewGauge() *Gauge { return &Gauge{poller: p.newReader(false).newPoller()} }

// Close releases the gauge.
func (g *Gauge) Close() { g.clocks.Close() }

// Read returns what the carriers do now. The slice is valid until the next call.
func (g *Gauge) Read() ([]Use, error) {
	if _, err := g.poll(); err != nil {
		return nil, err
	}
	g.uses = g.uses[:0]
	blockers := g.kernel.Blockers()
	for _, s := range g.slots {
		if !s.isCarrier {
			continue
		}
		use := Use{Carrier: s.Carrier, State: events.Idle, Clock: g.clocks.Read(s.TID)}
		if s.wait != nil && s.wait.pinned == nil {
			seen, err := g.observe(s.carrier, blockers)
			if err != nil {
				return nil, g.explain(err)
			}
			if seen.task.Pin != nil {
				s.wait.pinned = &seen.task
			}
			s.hasTask = seen.verdict != idle
		}
		switch {
		case s.wait != nil && s.wait.pinned != nil:
			use.State, use.Task = events.CarrierState(s.wait.pinned.Pin.Reason), s.wait.pinned
		case s.hasTask:
			use.State = events.Running
		}
		g.uses = append(g.uses, use)
	}
	return g.uses, nil
}
