package pin

import (
	"context"
	"regexp"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
)

func TestAMillionSitesStayWithinTheCap(t *testing.T) {
	const sites = 1_000_000
	var board Board
	for i := range sites {
		board.count(&events.Event{Kind: events.Pinned, Ongoing: true, Reason: events.Cgo, Site: events.Frame{Function: strconv.Itoa(i)}})
	}
	got := board.Stats().Sites
	if last := got[len(got)-1]; len(got) != events.MaxNames+1 || last.Site != events.Other || last.Pins != sites-events.MaxNames {
		t.Errorf("got %d sites, the last %+v", len(got), last)
	}
}

// A hanging is a script whose polls take an hour once it has been watched for a while.
type hanging struct{ script }

func (h *hanging) Poll(ctx context.Context) (Changes, error) {
	if time.Since(h.start) > time.Minute {
		Sleep(ctx, time.Hour)
	}
	return h.script.Poll(ctx)
}

func TestAProcessThatHangsLosesItsGaugesButNotItsCounters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var board Board
		source := &hanging{script{start: time.Now(), phases: []phase{{length: 24 * time.Hour}}}}
		go NewTracker(source, dump.Process{}, Options{Stream: new(events.Stream), Board: &board}).Run(t.Context()) //nolint:errcheck // it is cancelled

		time.Sleep(time.Minute)
		if watch := board.Stats().Watch; watch == nil || watch.OldestPin < 58*time.Second || watch.Interval > DefaultThreshold {
			t.Errorf("before the hang, got %+v", watch)
		}
		if findings := board.Findings(); len(findings) != 1 || !regexp.MustCompile(`at least (59s|1m0s)`).MatchString(findings[0].Message) {
			t.Errorf("the finding's age is stale: %+v", findings)
		}
		time.Sleep(2 * staleAfter)
		if stats := board.Stats(); stats.Watch != nil || stats.Sites[0].Pins != 1 {
			t.Errorf("during the hang, got %+v", stats)
		}
	})
}

func TestATrackerInALargePoolStillCountsShortPins(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var phases []phase
		for range 100 {
			phases = append(phases, phase{length: 50 * ms}, phase{length: 47 * ms, computes: true})
		}
		opts := Options{Stream: new(events.Stream), Board: new(Board), Pool: &Pool{Turn: 1500 * time.Microsecond}}
		opts.Pool.members.Store(100)
		_ = NewTracker(&script{start: time.Now(), phases: phases}, dump.Process{}, opts).Run(t.Context())
		if pins := opts.Board.Stats().Sites[0].Pins; pins < 90 || pins > 100 {
			t.Errorf("counted %d of 100 pins", pins)
		}
	})
}
