package watch

import (
	"context"
	"errors"
	"slices"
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

const ms = time.Millisecond

// A phase is a stretch in the life of one task, which is in C throughout.
type phase struct {
	length   time.Duration
	computes bool
	sameCall bool // as the phase before
}

// A script is a Source whose only task goes through phases, and then exits.
type script struct {
	start  time.Time
	phases []phase
	last   map[poll.Hold]poll.Inspection
}

var errExited = errors.New("exited")

func (s script) now() (current phase, call uint64, busy time.Duration, ok bool) {
	left := time.Since(s.start)
	for _, p := range s.phases {
		if !p.sameCall {
			call++
		}
		if p.computes {
			busy += min(left, p.length)
		}
		left -= p.length
		if left < 0 {
			return p, call, busy, true
		}
	}
	return phase{}, 0, busy, false
}

func (script) Sleep(ctx context.Context, d time.Duration) { pace.Sleep(ctx, d) }

func (s *script) Poll(context.Context) (poll.Changes, error) {
	_, call, _, ok := s.now()
	if !ok {
		return poll.Changes{}, errExited
	}
	before := s.last
	s.last = map[poll.Hold]poll.Inspection{{Task: 1, Call: [4]uint64{call}}: {}}
	return poll.Compare(before, s.last), nil
}

func (s script) Busy(poll.Hold) time.Duration {
	_, _, busy, _ := s.now()
	return busy
}

func (s script) Inspect(context.Context, []poll.Hold) ([]poll.Inspection, error) {
	task := dump.Task{ID: 1, Mounted: true}
	if p, _, _, _ := s.now(); !p.computes {
		task.Pin = &dump.Pin{Reason: events.Cgo, Site: events.Frame{Function: "main.f"}}
	}
	return []poll.Inspection{poll.Mounted(task)}, nil
}

func (script) Close() {}

func (script) Review(context.Context) *dump.Dump { return new(dump.Dump) }

// A sourced is a program that is nothing but its source.
type sourced struct{ source poll.Source }

func (sourced) Info() dump.Process { return dump.Process{} }

func (s sourced) Source(context.Context, poll.Options) poll.Source { return s.source }

func runOn(ctx context.Context, w *Watch, source poll.Source, opts Options) error {
	return w.Run(ctx, target.Opened(sourced{source}), opts)
}

// track plays phases on a fake clock, and returns the events of the pins' ends.
func track(t *testing.T, phases ...phase) (ends []events.Event, findings []dump.Finding) {
	synctest.Test(t, func(t *testing.T) {
		var w Watch
		stop := w.Listen(Listener{Finding: func(_ dump.Process, f dump.Finding) { findings = append(findings, f) }})
		sub := events.Subscribe(events.Filter{}, w.Stream())
		err := runOn(t.Context(), &w, &script{start: time.Now(), phases: phases}, Options{})
		if !errors.Is(err, errExited) {
			t.Fatal(err)
		}
		stop()
		sub.Close()
		all := slices.Collect(sub.Events())
		for i, e := range all {
			if e.Ongoing != (i%2 == 0) || len(all)%2 != 0 {
				t.Fatalf("beginnings and ends do not pair up: %+v", all)
			} else if !e.Ongoing {
				ends = append(ends, e)
			}
		}
	})
	return ends, findings
}

func TestLongCallsArePinsAndShortOnesAreNot(t *testing.T) {
	length := rapid.OneOf(rapid.IntRange(1, 19), rapid.IntRange(36, 500))
	rapid.Check(t, func(rt *rapid.T) {
		phases := []phase{{length: 15 * ms, computes: true}}
		var want []time.Duration
		for _, n := range rapid.SliceOfN(length, 0, 30).Draw(rt, "lengths") {
			p := phase{length: time.Duration(n) * ms, computes: rapid.Bool().Draw(rt, "computes")}
			phases = append(phases, p)
			if !p.computes && p.length > DefaultThreshold {
				want = append(want, p.length)
			}
		}
		ends, _ := track(t, phases...)
		if !slices.EqualFunc(ends, want, func(e events.Event, d time.Duration) bool {
			return !e.AtLeast && (e.Duration-d).Abs() <= 15*ms
		}) {
			rt.Fatalf("got %+v, want %v", ends, want)
		}
	})
}

func TestOnlyTheBlockedPartOfACallIsAPin(t *testing.T) {
	ends, _ := track(t, phase{time.Second, true, false}, phase{200 * ms, false, true}, phase{time.Second, true, true})
	if len(ends) != 1 || (ends[0].Duration-200*ms).Abs() > 30*ms || ends[0].AtLeast {
		t.Errorf("got %+v, want one pin of about 200ms", ends)
	}
}

func TestAnOldPinIsAnnouncedOnceAsLong(t *testing.T) {
	ends, findings := track(t, phase{length: time.Minute})
	if len(ends) != 1 || !ends[0].AtLeast || len(findings) != 1 || findings[0].Kind != dump.LongPin {
		t.Errorf("got %+v and %+v", ends, findings)
	}
}
