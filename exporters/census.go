package exporters

import (
	"time"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/render/printable"
)

func (out sink) census(c *events.CensusStats) {
	out.gauge(censusAge, time.Since(c.Time).Seconds())
	out.gauge(censusInterval, c.Interval.Seconds())
	out.gauge(oldestLockWait, c.OldestLockWait.Seconds())
	for _, w := range c.Waits {
		out.gauge(waitingTasks, float64(w.Tasks), w.Kind, printable.Label(w.Site))
	}
	for _, p := range c.Pools {
		out.pool(p)
	}
	if c.Throttled != nil {
		out.gauge(throttled, *c.Throttled)
	}
}

func (out sink) pool(p events.PoolStats) {
	labels := []string{p.Kind, printable.Label(p.Name)}
	out.gauge(poolWaiting, float64(p.Waiting), labels...)
	// Some pools, such as Java's Semaphore, do not record their size, and so neither their use.
	if p.Size > 0 {
		out.gauge(poolSize, float64(p.Size), labels...)
		out.gauge(poolInUse, float64(p.InUse), labels...)
	}
}
