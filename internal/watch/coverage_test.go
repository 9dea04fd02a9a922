package watch

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/target"
	"github.com/vtdiag/vtdiag/internal/watch/pace"
	"github.com/vtdiag/vtdiag/internal/watch/poll"
)

// A log is all that a watch has given.
type log struct {
	begun, ended []events.Event
	notes        []string
	findings     []dump.Finding
	coverage     Coverage
	stats        events.Stats
}

// watchFor watches a program on a fake clock, until it exits or for at most limit.
func watchFor(t *testing.T, limit time.Duration, opts Options, program func() poll.Program) (l log) {
	synctest.Test(t, func(t *testing.T) {
		var w Watch
		stop := w.Listen(Listener{
			Note:    func(note string) { l.notes = append(l.notes, note) },
			Finding: func(_ dump.Process, f dump.Finding) { l.findings = append(l.findings, f) },
		})
		sub := events.Subscribe(events.Filter{}, w.Stream())
		ctx, cancel := context.WithTimeout(t.Context(), limit)
		defer cancel()
		if err := w.Run(ctx, target.Opened(program()), opts); err != nil && !errors.Is(err, errExited) {
			t.Fatal(err)
		}
		stop()
		sub.Close()
		for e := range sub.Events() {
			if e.Ongoing {
				l.begun = append(l.begun, e)
			} else {
				l.ended = append(l.ended, e)
			}
		}
		l.coverage, l.stats = w.Coverage(), w.Stats()
	})
	return l
}

// A heldUp is a pool whose watch oversleeps by delay, in each sleep that begins between from and until.
type heldUp struct {
	pool
	from, until, delay time.Duration
}

func (h *heldUp) Sleep(ctx context.Context, d time.Duration) {
	if at := time.Since(h.start); h.from <= at && at < h.until {
		time.Sleep(h.delay)
	}
	pace.Sleep(ctx, d)
}

func TestAGapIsToldOfAndNotBooked(t *testing.T) {
	const length, s = 10 * time.Second, time.Second
	for name, c := range map[string]struct {
		from, until, delay time.Duration
		unseen             time.Duration
		notes              int
	}{
		"punctual":           {},
		"a little late":      {0, length, 5 * ms, 0, 0},
		"one hiccup":         {2 * s, 2*s + 15*ms, 200 * ms, 200 * ms, 0},
		"stopped":            {2 * s, 3 * s, 3 * s, 3 * s, 1},
		"stopped to the end": {7 * s, 8 * s, 3 * s, 3 * s, 1},
		"starved":            {2 * s, 6 * s, 90 * ms, 4 * s, 1},
	} {
		l := watchFor(t, length, Options{}, func() poll.Program {
			always := loop{site: "a", pinned: time.Hour, period: time.Hour}
			return sourced{&heldUp{pool{loops: []loop{always}, carriers: 2, start: time.Now()}, c.from, c.until, c.delay}}
		})
		gaps := l.coverage.Gaps
		if len(l.notes) != c.notes || gaps.AreSerious() != (c.notes > 0) || (gaps.Total-c.unseen).Abs() > 150*ms {
			t.Errorf("%s: got %+v and %q", name, gaps, l.notes)
		}
		for _, state := range []events.CarrierState{events.Idle, events.CarrierState(events.Monitor)} {
			booked := time.Duration(l.stats.CarrierSeconds[state] * float64(s))
			if (booked - (length - c.unseen)).Abs() > 150*ms {
				t.Errorf("%s: %v is booked as %s, and %v was seen", name, booked, state, length-c.unseen)
			}
		}
	}
}

func TestAPinThatBeganInAGapIsOfUnknownAge(t *testing.T) {
	for delay, want := range map[time.Duration]bool{0: false, 2 * time.Second: true} {
		l := watchFor(t, 5*time.Second, Options{}, func() poll.Program {
			late := loop{site: "a", pinned: time.Hour, period: time.Hour, from: 2 * time.Second}
			return sourced{&heldUp{pool{loops: []loop{late}, start: time.Now()}, time.Second, 2 * time.Second, delay}}
		})
		if len(l.begun) != 1 || l.begun[0].AtLeast != want {
			t.Errorf("with a delay of %v, got %+v", delay, l.begun)
		}
	}
}

func TestAGapThatManyTrackersMeetCountsOnce(t *testing.T) {
	var w Watch
	start := time.Now()
	for i := range 30 {
		skew := time.Duration(i) * 100 * time.Microsecond
		w.gap(start.Add(skew), start.Add(2*time.Second+skew))
	}
	if got := w.Coverage().Gaps; got.Count != 1 || got.Total != 2*time.Second {
		t.Errorf("got %+v", got)
	}
}

// An unreadable is a pool whose tasks never settle.
type unreadable struct{ pool }

func (*unreadable) Inspect(_ context.Context, holds []poll.Hold) ([]poll.Inspection, error) {
	return make([]poll.Inspection, len(holds)), nil
}

func TestAWaitThatCanNeverBeReadIsAMiss(t *testing.T) {
	for length, want := range map[time.Duration]int{100 * ms: 0, time.Hour: 1} {
		l := watchFor(t, time.Minute, Options{}, func() poll.Program {
			return sourced{&unreadable{pool{loops: []loop{{pinned: length, period: length}}, start: time.Now()}}}
		})
		if l.coverage.Misses != want || strings.Count(strings.Join(l.notes, ""), "cannot be read") != want {
			t.Errorf("with waits of %v, got %+v and %q", length, l.coverage, l.notes)
		}
	}
}

func TestAThoroughWatchCatchesPinsAQuarterOverTheThreshold(t *testing.T) {
	micros := func(from, to int) *rapid.Generator[time.Duration] {
		return rapid.Map(rapid.IntRange(from, to), func(n int) time.Duration { return time.Duration(n) * time.Microsecond })
	}
	rapid.Check(t, func(rt *rapid.T) {
		var phases []phase
		const pins = 5
		for range pins {
			phases = append(phases,
				phase{length: micros(1, 200_000).Draw(rt, "work"), computes: true},
				phase{length: micros(1, 19_999).Draw(rt, "short call")},
				phase{length: DefaultThreshold * 5 / 4})
		}
		counted := 0
		opts := Options{Thorough: true, OnPin: func(*dump.Pin) { counted++ }}
		l := watchFor(t, time.Hour, opts, func() poll.Program {
			return sourced{&script{start: time.Now(), phases: phases}}
		})
		if len(l.begun) != pins || counted != pins {
			rt.Fatalf("%d pins were published and %d counted, want %d", len(l.begun), counted, pins)
		}
	})
}

// A seenStill is a program whose threads have all been still since a time.
type seenStill struct {
	sourced
	since time.Time
}

func (s seenStill) StillSince(int) (time.Time, bool) { return s.since, !s.since.IsZero() }

func TestAWitnessDatesAPinFromBeforeTheFirstPoll(t *testing.T) {
	const opening = 12 * ms
	for _, c := range []struct {
		length    time.Duration
		witnessed bool
		want      int
	}{{25 * ms, true, 1}, {25 * ms, false, 0}, {19 * ms, true, 0}} {
		l := watchFor(t, time.Hour, Options{Thorough: true}, func() poll.Program {
			program := seenStill{sourced: sourced{&script{start: time.Now(), phases: []phase{{length: c.length}}}}}
			if c.witnessed {
				program.since = time.Now()
			}
			time.Sleep(opening)
			return program
		})
		isTooLong := func(e events.Event) bool { return e.Duration > c.length+ms }
		if len(l.ended) != c.want || slices.ContainsFunc(l.ended, isTooLong) {
			t.Errorf("%+v: got %+v", c, l.ended)
		}
	}
}
