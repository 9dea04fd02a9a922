package watch

import (
	"context"
	"testing"
	"time"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/target/focus"
	"github.com/vtdiag/vtdiag/internal/watch/poll"
)

// An inLibrary is a script whose task waits in a driver, which a library of its owner's has called.
type inLibrary struct{ script }

func (s *inLibrary) Inspect(ctx context.Context, holds []poll.Hold) ([]poll.Inspection, error) {
	found, err := s.script.Inspect(ctx, holds)
	task := &found[0].Task
	task.Stack = events.Stack{
		{Function: "driver.Exec", Kind: events.LibraryFrame},
		{Function: "billing.Charge", Kind: events.LibraryFrame},
		{Function: "main.pay", Kind: events.AppFrame},
	}
	task.Pin.Site, task.Pin.Via = task.Site()
	return found, err
}

func TestAppMovesTheSiteOfPinsFindingsAndCounters(t *testing.T) {
	for _, c := range []struct {
		app       focus.App
		site, via string
	}{{nil, "main.pay", "billing.Charge"}, {focus.App{"billing"}, "billing.Charge", "driver.Exec"}} {
		l := watchFor(t, time.Hour, Options{App: c.app}, func() poll.Program {
			return sourced{&inLibrary{script{start: time.Now(), phases: []phase{{length: 12 * time.Second}}}}}
		})
		got := [...]string{l.ended[0].Site.Function, l.findings[0].Site, l.stats.Sites[0].Site, l.ended[0].Via}
		if want := [...]string{c.site, c.site, c.site, c.via}; got != want {
			t.Errorf("with %q, got %q, want %q", c.app, got, want)
		}
	}
}
