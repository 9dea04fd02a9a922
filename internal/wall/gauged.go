package wall

import (
	"context"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/target"
	"github.com/vtdiag/vtdiag/internal/watch"
	"github.com/vtdiag/vtdiag/internal/watch/pace"
	"github.com/vtdiag/vtdiag/internal/watch/poll"
)

const gaugedNote = "Made from the kernel's clocks and looks at the JVM's memory. Running time has no stack."

// gauged is the method for a program whose watch can tell what every carrier does. The clocks give
// the carriers' exact time on a CPU and waiting for one. The rest is blocked time, and the looks
// decide how that divides among pins and idleness.
type gauged struct {
	profile *Profile
	budget  pace.Budget
	last    time.Time
	looks   int

	// before and now have each carrier's use, by its tid.
	before, now            map[int]poll.Use
	lifetime, ran, waiting time.Duration
	// blocked has the time for which the looks have found carriers blocked, in each place.
	blocked map[*Sample]time.Duration
}

// takeGauged profiles a program through a watch of it.
func (p *Profile) takeGauged(ctx context.Context, program poll.Program, duration time.Duration) error {
	p.Notes, p.Start = append(p.Notes, gaugedNote), time.Now()
	g := &gauged{
		profile: p, last: p.Start, budget: pace.Budget{Share: 0.01, MaxPeriod: time.Second},
		before: map[int]poll.Use{}, now: map[int]poll.Use{}, blocked: map[*Sample]time.Duration{},
	}
	ctx, cancel := context.WithTimeout(ctx, duration)
	defer cancel()
	err := new(watch.Watch).Run(ctx, target.Opened(program), watch.Options{Gauge: func(gauge poll.Gauge) (err error) {
		g.budget.Run(func() { err = g.look(gauge) })
		return err
	}})
	if g.looks == 0 {
		return err
	}
	p.Duration = g.last.Sub(p.Start)
	g.finish()
	p.conclude(g.looks, err)
	return nil
}

func (g *gauged) look(gauge poll.Gauge) error {
	uses, err := gauge.Uses()
	if err != nil {
		return err
	}
	elapsed := time.Since(g.last)
	g.last, g.before, g.now = g.last.Add(elapsed), g.now, g.before
	g.looks++
	clear(g.now)
	for _, use := range uses {
		old, known := g.before[use.TID]
		g.now[use.TID] = use
		if !known || use.Ran < old.Ran { // it has just started, or just ended
			continue
		}
		g.lifetime += elapsed
		g.ran += use.Ran - old.Ran
		g.waiting += use.Waited - old.Waited
		switch use.State {
		case events.Running:
		case events.Idle:
			g.blocked[g.profile.At(Idle, &dump.Task{}, "")] += elapsed
		default:
			g.blocked[g.profile.atTask(use.Task)] += elapsed
		}
	}
	return nil
}

func (g *gauged) finish() {
	p := g.profile
	p.At(RunningJava, &dump.Task{}, "").Time += g.ran
	p.At(WaitingForCPU, &dump.Task{}, "").Time += g.waiting

	var seen time.Duration
	for _, d := range g.blocked {
		seen += d
	}
	blocked := max(g.lifetime-g.ran-g.waiting, 0)
	if seen == 0 {
		p.At(Unsampled, &dump.Task{}, "").Time += blocked
	}
	for sample, d := range g.blocked {
		sample.Time += time.Duration(float64(blocked) * float64(d) / float64(max(seen, 1)))
	}
}

// atTask returns the sample for a pinned virtual thread, whose name is its label.
func (p *Profile) atTask(task *dump.Task) *Sample {
	pin := task.Pin
	return p.atPin(&events.Event{Reason: pin.Reason, Stack: task.Stack, Task: task.Event()})
}
