//go:build linux && (amd64 || arm64)

package wall

import (
	"context"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/jvm"
	"github.com/vtdiag/vtdiag/internal/kernel"
	"github.com/vtdiag/vtdiag/internal/pin"
)

var gaugedRate = rate{period: time.Second / 49, budget: 0.01}

const gaugedNote = "Made from the kernel's clocks and looks at the JVM's memory. Running time has no stack."

// gauged is the method for a JVM. The clocks give the carriers' exact time on a CPU and waiting
// for one. The rest is blocked time, and the looks decide how that divides among pins and idleness.
type gauged struct {
	ctx     context.Context
	profile *Profile
	gauge   *jvm.Gauge

	// before and now have the clock of each carrier, by its tid.
	before, now            map[int]kernel.Clock
	lifetime, ran, waiting time.Duration
	// blocked has the time for which the looks have found carriers blocked, in each place.
	blocked map[*Sample]time.Duration
}

func newGauged(ctx context.Context, program *jvm.Process, p *Profile) *gauged {
	p.Notes = append(p.Notes, gaugedNote)
	return &gauged{
		ctx: ctx, profile: p, gauge: program.NewGauge(),
		before: map[int]kernel.Clock{}, now: map[int]kernel.Clock{}, blocked: map[*Sample]time.Duration{},
	}
}

func (g *gauged) sleep(d time.Duration) { pin.Sleep(g.ctx, d) }

func (g *gauged) look(elapsed time.Duration) error {
	uses, err := g.gauge.Read()
	if err != nil {
		return err
	}
	g.before, g.now = g.now, g.before
	clear(g.now)
	for _, use := range uses {
		old, known := g.before[use.TID]
		g.now[use.TID] = use.Clock
		if !known || use.Clock.Ran < old.Ran { // it has just started, or just ended
			continue
		}
		g.lifetime += elapsed
		g.ran += use.Clock.Ran - old.Ran
		g.waiting += use.Clock.Waited - old.Waited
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
	g.gauge.Close()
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
