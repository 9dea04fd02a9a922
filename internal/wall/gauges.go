package wall

import (
	"time"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/watch/pace"
	"github.com/vtdiag/vtdiag/internal/watch/poll"
)

// RunGauges fills p from a watch that can tell what every carrier does. watch must pass its
// gauge to look after each poll. Time on a CPU gets the state running, and no stack.
//
// The kernel's clocks give the carriers' exact time on a CPU and waiting for one. The rest is
// blocked time, and the looks decide only how that divides among pins and idleness.
func (p *Profile) RunGauges(running State, watch func(look func(poll.Gauge) error) error) error {
	p.Start = time.Now()
	sums := &gaugeSums{
		profile:  p,
		lastLook: p.Start,
		previous: map[int]poll.Use{},
		current:  map[int]poll.Use{},
		blocked:  Weights{},
	}
	budget := pace.Budget{Share: 0.01, MaxPeriod: time.Second}
	err := watch(func(gauge poll.Gauge) (err error) {
		budget.Run(func() { err = sums.look(gauge) })
		return err
	})
	if sums.looks == 0 {
		return err
	}
	p.Duration = sums.lastLook.Sub(p.Start)
	p.AtState(running).Time += sums.ran
	p.AtState(WaitingForCPU).Time += sums.waited
	p.Divide(max(sums.lifetime-sums.ran-sums.waited, 0), sums.blocked, Unsampled)
	p.noteLooks(sums.looks, err)
	return nil
}

// gaugeSums adds up the looks at a gauge, over all carriers.
type gaugeSums struct {
	profile  *Profile
	lastLook time.Time
	looks    int
	// previous and current have each carrier's use at the last two looks, by its tid.
	previous, current     map[int]poll.Use
	lifetime, ran, waited time.Duration
	// blocked has the time for which the looks have found carriers blocked in each place.
	blocked Weights
}

func (g *gaugeSums) look(gauge poll.Gauge) error {
	uses, err := gauge.Uses()
	if err != nil {
		return err
	}
	now := time.Now()
	elapsed := now.Sub(g.lastLook)
	g.lastLook = now
	g.looks++
	g.previous, g.current = g.current, g.previous
	clear(g.current)
	for _, use := range uses {
		g.current[use.TID] = use
		before, known := g.previous[use.TID]
		if !known || use.Ran < before.Ran {
			continue // The carrier has just started, or just ended.
		}
		g.lifetime += elapsed
		g.ran += use.Ran - before.Ran
		g.waited += use.Waited - before.Waited
		switch use.State {
		case events.Running:
		case events.Idle:
			g.blocked[g.profile.AtState(Idle)] += elapsed
		default:
			pin := events.Event{Reason: use.Task.Pin.Reason, Stack: use.Task.Stack, Task: use.Task.Event()}
			g.blocked[g.profile.atPin(&pin)] += elapsed
		}
	}
	return nil
}
