package wall

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/vtdiag/vtdiag/internal/render/printable"
	"github.com/vtdiag/vtdiag/internal/target"
	"github.com/vtdiag/vtdiag/internal/watch/pace"
)

// A method is one way to look at carriers.
type method interface {
	// sleep returns after d, or soon after the profile's context is done.
	sleep(d time.Duration)
	// look samples each carrier, for the time that has passed since the last look.
	look(elapsed time.Duration) error
	// finish completes the profile, and releases what the method holds.
	finish()
}

// A rate bounds how often a method looks: at most once in a period, and for at
// most a share of the time.
type rate struct {
	period time.Duration
	budget float64
}

// Options adjust [Take].
type Options struct {
	Duration time.Duration
	// NoProbe samples snapshots even where the probe would load.
	NoProbe bool
}

// Take profiles process pid. If ctx is done or the process exits before the
// duration has passed, it returns the profile so far.
func Take(ctx context.Context, pid int, opts Options) (*Profile, error) {
	p := new(Profile)
	return p, target.With(pid, func(program target.Program) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		p.Process = program.Info()
		return p.take(ctx, program, opts)
	})
}

func (p *Profile) run(ctx context.Context, m method, r rate, duration time.Duration) error {
	defer m.finish()
	if err := m.look(0); err != nil {
		return err
	}
	p.Start = time.Now()
	// cost follows a low quantile of the looks' times. A mean would count the
	// time that the profiler waits for a CPU, and slow it when the target is busy.
	cost, looks := time.Duration(float64(r.period)*r.budget), 0
	var errLook error
	for last := p.Start; p.Duration < duration && ctx.Err() == nil; looks++ {
		// The jitter keeps the looks from falling in step with the program.
		interval := max(r.period, pace.Budget{Share: r.budget}.Period(cost))
		m.sleep(min(interval/2+rand.N(interval)-time.Since(last), duration-time.Since(p.Start)))
		now := time.Now()
		if err := m.look(now.Sub(last)); err != nil {
			if ctx.Err() == nil {
				errLook = err
			}
			break
		}
		if took := time.Since(now); took < cost {
			cost = (cost + took) / 2
		} else {
			cost += cost / 4
		}
		last, p.Duration = now, now.Sub(p.Start)
	}
	p.conclude(looks, errLook)
	return nil
}

// conclude notes how many looks there were, and the error that ended them early, if any.
func (p *Profile) conclude(looks int, err error) {
	if err != nil {
		p.Notes = append(p.Notes, fmt.Sprintf("It ends early: %v.", err))
	}
	p.Notes = append(p.Notes, "Each carrier was looked at "+printable.Count(looks, "time")+".")
}
