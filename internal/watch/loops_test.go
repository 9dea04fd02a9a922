package watch

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/watch/poll"
)

// A ticking is a script whose waits are for a reason, and whose task is a new one in each call if it says so.
type ticking struct {
	script
	reason    events.Reason
	newTasks  bool
	lastHolds map[poll.Hold]poll.Inspection
}

func (s *ticking) Poll(context.Context) (poll.Changes, error) {
	_, call, _, ok := s.now()
	if !ok {
		return poll.Changes{}, errExited
	}
	hold := poll.Hold{Task: 1, Call: [4]uint64{call}}
	if s.newTasks {
		hold.Task = call
	}
	before := s.lastHolds
	s.lastHolds = map[poll.Hold]poll.Inspection{hold: {}}
	return poll.Compare(before, s.lastHolds), nil
}

func (s *ticking) Inspect(ctx context.Context, holds []poll.Hold) ([]poll.Inspection, error) {
	found, err := s.script.Inspect(ctx, holds)
	if pin := found[0].Task.Pin; pin != nil {
		pin.Reason = s.reason
	}
	return found, err
}

func TestTheWaitsOfALockedLoopAreOnePin(t *testing.T) {
	const ticks, wait = 30, 500 * ms
	for name, c := range map[string]struct {
		reason   events.Reason
		newTasks bool
		work     time.Duration
		pins     int
	}{
		"a loop":               {events.Locked, false, 100 * time.Microsecond, 1},
		"a loop that works":    {events.Locked, false, 300 * ms, 1},
		"waits far apart":      {events.Locked, false, 2 * time.Second, ticks},
		"a new task each time": {events.Locked, true, 100 * time.Microsecond, ticks},
		"system calls":         {events.Syscall, false, 100 * time.Microsecond, ticks},
	} {
		phases := slices.Repeat([]phase{{length: wait}, {length: c.work, computes: true}}, ticks)
		l := watchFor(t, time.Hour, Options{}, func() poll.Program {
			return sourced{&ticking{start: time.Now(), phases: phases, reason: c.reason, newTasks: c.newTasks}}
		})
		if len(l.begun) != c.pins || len(l.ended) != c.pins {
			t.Fatalf("%s: %d pins began and %d ended, want %d", name, len(l.begun), len(l.ended), c.pins)
		}
		length, findings := wait, 0
		if c.pins == 1 {
			length, findings = ticks*(wait+c.work)-c.work, 1
		}
		if end := l.ended[0]; (end.Duration-length).Abs() > 20*ms || end.PinID() != l.begun[0].PinID() {
			t.Errorf("%s: got %+v, want a pin of %v", name, end, length)
		}
		if len(l.findings) != findings || (findings > 0 && l.findings[0].Severity != dump.Info) {
			t.Errorf("%s: got %+v", name, l.findings)
		}
	}
}
