package wall

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/vtdiag/vtdiag/internal/render/printable"
	"github.com/vtdiag/vtdiag/internal/watch/pace"
)

// A Sampler is one way to look at carriers. It adds what it sees to the profile that it was made for.
type Sampler interface {
	// Rate says how often it may look.
	Rate() Rate
	// Sleep returns after d, or soon after the sampler's context is done.
	Sleep(d time.Duration)
	// Look samples each carrier, for the time that has passed since the last look.
	Look(elapsed time.Duration) error
	// Finish completes the profile, and releases what the sampler holds.
	Finish()
}

// A Rate bounds how often a [Sampler] looks.
type Rate struct {
	// Period is the least time between two looks, on average.
	Period time.Duration
	// Share is the part of the time that looks may take, such as 0.01 for 1% of one core.
	Share float64
}

// Run has sampler look until duration has passed or ctx is done. It fails only if the first look does.
// A later failure ends the profile early, with a note.
func (p *Profile) Run(ctx context.Context, sampler Sampler, duration time.Duration) error {
	defer sampler.Finish()
	if err := sampler.Look(0); err != nil {
		return err
	}
	p.Start = time.Now()
	rate := sampler.Rate()
	cost := time.Duration(float64(rate.Period) * rate.Share)
	looks := 0
	var errLook error
	for last := p.Start; p.Duration < duration && ctx.Err() == nil; looks++ {
		// The jitter keeps the looks from falling in step with the program.
		interval := max(rate.Period, pace.Budget{Share: rate.Share}.Period(cost))
		jittered := interval/2 + rand.N(interval)
		sampler.Sleep(min(jittered-time.Since(last), duration-time.Since(p.Start)))

		now := time.Now()
		if err := sampler.Look(now.Sub(last)); err != nil {
			if ctx.Err() == nil {
				errLook = err
			}
			break
		}
		cost = nextCost(cost, time.Since(now))
		last = now
		p.Duration = now.Sub(p.Start)
	}
	p.noteLooks(looks, errLook)
	return nil
}

// nextCost updates the estimate of what a look costs. It follows a low quantile of the looks' times.
// A mean would count the time that the profiler waits for a CPU, and slow it when the target is busy.
func nextCost(estimate, took time.Duration) time.Duration {
	if took < estimate {
		return (estimate + took) / 2
	}
	return estimate + estimate/4
}

// noteLooks notes how many looks there were, and the error that ended them early, if any.
func (p *Profile) noteLooks(looks int, err error) {
	if err != nil {
		p.Note(fmt.Sprintf("It ends early: %v.", err))
	}
	p.Note("Each carrier was looked at " + printable.Count(looks, "time") + ".")
}
