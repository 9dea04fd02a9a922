package watch

import (
	"context"
	"regexp"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/watch/pace"
	"github.com/vtdiag/vtdiag/internal/watch/poll"
)

func TestAMillionSitesStayWithinTheCap(t *testing.T) {
	const sites = 1_000_000
	var w Watch
	for i := range sites {
		site := events.Frame{Function: strconv.Itoa(i)}
		w.count(&events.Event{Kind: events.Pinned, Ongoing: true, Reason: events.Cgo, Site: site})
	}
	got := w.Stats().Sites
	last := got[len(got)-1]
	if len(got) != events.MaxNames+1 || last.Site != events.Other || last.Pins != sites-events.MaxNames {
		t.Errorf("got %d sites, the last %+v", len(got), last)
	}
}

// A hangingScript is a script whose polls take an hour once it has been watched for a while.
type hangingScript struct{ script }

func (h *hangingScript) Poll(ctx context.Context) (poll.Changes, error) {
	if time.Since(h.start) > time.Minute {
		pace.Sleep(ctx, time.Hour)
	}
	return h.script.Poll(ctx)
}

func TestAProcessThatHangsLosesItsGaugesButNotItsCounters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var w Watch
		source := &hangingScript{script{start: time.Now(), phases: []phase{{length: 24 * time.Hour}}}}
		go runOn(t.Context(), &w, source, Options{}) //nolint:errcheck // it is cancelled

		time.Sleep(time.Minute)
		watch := w.Stats().Watch
		if watch == nil || watch.OldestPin < 58*time.Second || watch.Interval > DefaultThreshold {
			t.Errorf("before the hang, got %+v", watch)
		}
		findings := w.Findings()
		if len(findings) != 1 || !regexp.MustCompile(`at least (59s|1m0s)`).MatchString(findings[0].Message) {
			t.Errorf("the finding's age is stale: %+v", findings)
		}
		time.Sleep(2 * staleAfter)
		if stats := w.Stats(); stats.Watch != nil || stats.Sites[0].Pins != 1 {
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
		var w Watch
		opts := Options{Pool: &Pool{Turn: 1500 * time.Microsecond}}
		opts.Pool.members.Store(100)
		_ = runOn(t.Context(), &w, &script{start: time.Now(), phases: phases}, opts)
		if pins := w.Stats().Sites[0].Pins; pins < 90 || pins > 100 {
			t.Errorf("counted %d of 100 pins", pins)
		}
	})
}

func TestASlowListenerLosesNoticesButHoldsNothingUpAndIsTold(t *testing.T) {
	const sent = 3 * maxWaitingNotices
	var w Watch
	release, got := make(chan struct{}), 0
	stop := w.Listen(Listener{Finding: func(dump.Process, dump.Finding) {
		<-release
		got++
	}})
	for range sent {
		w.announce(dump.Process{}, dump.Finding{})
	}
	close(release)
	if dropped := stop(); got < maxWaitingNotices || dropped == 0 || got+dropped != sent {
		t.Errorf("of %d findings, %d arrived and %d were counted as lost", sent, got, dropped)
	}
}
