package watch

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/vtdiag/vtdiag/internal/watch/poll"
)

// A costly is a script whose polls take 5 ms each, for some time from its start.
type costly struct {
	script
	lasts time.Duration
	spent time.Duration
}

func (d *costly) Poll(ctx context.Context) (poll.Changes, error) {
	if time.Since(d.start) < d.lasts {
		time.Sleep(5 * ms)
		d.spent += 5 * ms
	}
	return d.script.Poll(ctx)
}

func TestCostlyPollsAreThrottledAndToldOfIfTheyLast(t *testing.T) {
	for name, c := range map[string]struct {
		lasts, life time.Duration
		notes       int
	}{
		"at first":           {4 * time.Second, time.Minute, 0},
		"for long":           {30 * time.Second, time.Minute, 1},
		"to an early ending": {4 * time.Second, 4 * time.Second, 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			source := &costly{start: time.Now(), phases: []phase{{length: c.life}}, lasts: c.lasts}
			notes := 0
			var w Watch
			stop := w.Listen(Listener{Note: func(string) { notes++ }})
			_ = runOn(t.Context(), &w, source, Options{})
			stop()
			if share := source.spent.Seconds() / c.lasts.Seconds(); notes != c.notes || share > 1.5*budget {
				t.Errorf("%s: %d notes, and polls took %.2f of the time", name, notes, share)
			}
		})
	}
}
