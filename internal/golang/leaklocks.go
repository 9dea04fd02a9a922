//go:build linux

package golang

// Locks in the search for leaks.
//
// A global lock is always reachable, so its waiters would count as able to run, and to wake whatever they reach.
// That hides the commonest deadlock of a lock and a channel: the holder waits on a channel that only a waiter for
// the lock would serve. So where the holders are known, the waiters are behind a gate that opens when a holder wakes.
//
// Holders are inferred, so what rests on a gate is no proof. To tell that apart, the gates are opened in the
// end, one by one. That also shows the cycles: a holder is in one if it wakes when its own gate is opened.

import (
	"context"
	"slices"

	"github.com/vtdiag/vtdiag/dump"
)

// maxGates bounds the work of looking at each gate after each step.
const maxGates = 1024

// A gate stands for a group of suspects that wait for one lock, whose holders are suspects too.
type gate struct {
	holders, waiters []*sleeper
	isOpen           bool
}

func (g *gate) hasHolderAwake() bool {
	return slices.ContainsFunc(g.holders, func(s *sleeper) bool { return s.isAwake })
}

// closeGates puts the waiters for each lock behind a gate, if all its holders sleep.
func (p *leakPass) closeGates() {
	holders := map[uint64]*sleeper{}
	byGroup := map[uint32]*gate{}
	for i, group := range p.groups {
		if wait := group.Task.Wait; len(wait.Holders) > 0 && wait.Kind != dump.WaitPool && len(byGroup) < maxGates {
			byGroup[uint32(i)] = new(gate)
			for _, h := range wait.Holders {
				holders[h.Task] = nil
			}
		}
	}
	for i := 0; i < len(p.sleepers) && len(byGroup) > 0; i++ {
		s := &p.sleepers[i]
		if s.suspect == nil {
			continue
		}
		if _, isHolder := holders[s.suspect.id]; isHolder {
			holders[s.suspect.id] = s
		}
		if g := byGroup[s.suspect.group]; g != nil {
			g.waiters = append(g.waiters, s)
		}
	}
	for i, group := range p.groups {
		g := byGroup[uint32(i)]
		if g == nil {
			continue
		}
		for _, h := range group.Task.Wait.Holders {
			g.holders = append(g.holders, holders[h.Task])
		}
		if !slices.Contains(g.holders, nil) {
			p.gates = append(p.gates, g)
			for _, s := range g.waiters {
				s.isGated = true
			}
		}
	}
}

// openGates opens those of which a holder is awake.
func (p *leakPass) openGates() {
	for _, g := range p.gates {
		if !g.isOpen && g.hasHolderAwake() {
			p.open(g)
		}
	}
}

func (p *leakPass) open(g *gate) {
	g.isOpen = true
	for _, s := range g.waiters {
		s.isGated = false
		if s.isReached {
			p.wake(s)
		}
	}
}

// judgeStill returns a verdict for each of p.suspects, which holds if the process stands still until it returns.
func (p *leakPass) judgeStill(ctx context.Context) []verdict {
	verdicts := make([]verdict, len(p.suspects))
	judge := func(v verdict) {
		p.eachAsleep(func(s *sleeper) { verdicts[p.indexOf(s.suspect.id)] = v })
	}
	if len(p.gates) > 0 {
		judge(inferred)
		p.findCycles(ctx, false)
	}
	judge(proven)
	p.findCycles(ctx, true)
	return verdicts
}

// findCycles opens each gate in turn, and notes the holders that wake from that. A waiter whose lock
// is not reachable stays asleep, unless wakesAll is set.
func (p *leakPass) findCycles(ctx context.Context, wakesAll bool) {
	for _, g := range p.gates {
		if g.hasHolderAwake() {
			continue
		}
		p.open(g)
		for _, s := range g.waiters {
			if wakesAll {
				p.wake(s)
			}
		}
		p.propagate(ctx)
		p.noteCycle(g)
	}
}

// noteCycle notes the holders of g that are awake, and those for whose locks these wait in turn.
func (p *leakPass) noteCycle(g *gate) {
	for _, holder := range g.holders {
		if !holder.isAwake || holder.suspect.isInCycle {
			continue
		}
		holder.suspect.isInCycle = true
		for _, next := range p.gates {
			if len(next.waiters) > 0 && next.waiters[0].suspect.group == holder.suspect.group {
				p.noteCycle(next)
			}
		}
	}
}
