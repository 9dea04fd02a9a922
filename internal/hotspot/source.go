//go:build linux

package hotspot

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sys/unix"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/pin"
)

const (
	// pollRest keeps the reading of clocks within 1% of a core.
	pollRest = 100
	// printRest keeps safepoints within 0.4% of the time, even if all of a
	// Thread.print were one. That leaves room for the flight recorder's.
	printRest = 250
	// lasting is the age from which a wait is worth asking about. The flight
	// recorder has the shorter ones, and most waits are those of idle carriers.
	// It is below the second at which a thread that waits for a monitor wakes.
	lasting = 800 * time.Millisecond
)

// A source is the [pin.Source] of a JVM. A hold is a carrier whose clock stands
// still; only for those does it ask the JVM.
type source struct {
	*Process
	roster   *Roster
	recorder *recorder
	stacks   stackFetcher

	clocks    map[int]Clock
	slots     map[int]*slot // by tid
	changes   pin.Changes
	nextPrint time.Time
	attached  bool
}

// A slot is a carrier since it last ran.
type slot struct {
	hold  pin.Hold
	ran   time.Duration
	since time.Time
	still bool // since the poll before
	// carrier is the JVM's account of this hold, or nil.
	carrier *carrier
	// task is what Inspect made of it, or nil.
	task *dump.Task
}

// Source returns a source of the JVM's pins. It also publishes to opts the events
// of the flight recorder, but for the pins that it has itself reported.
func (p *Process) Source(_ context.Context, opts pin.Options) pin.Source {
	return &source{
		Process: p, roster: p.NewRoster(), recorder: newRecorder(p, opts),
		clocks: map[int]Clock{}, slots: map[int]*slot{},
	}
}

func (*source) Sleep(ctx context.Context, d time.Duration) { pin.Sleep(ctx, d) }

func (s *source) Close() {
	s.stacks.wait()
	s.recorder.stop()
}

func (s *source) Poll(ctx context.Context) (pin.Changes, error) {
	if !s.attached {
		quick, cancel := withPatience(ctx)
		defer cancel()
		if _, err := s.listCarriers(quick); err != nil {
			return pin.Changes{}, err
		}
		s.attached = true
		s.recorder.start(ctx)
	}

	now := time.Now()
	if err := s.roster.Read(s.clocks); err != nil {
		return pin.Changes{}, err
	}
	s.changes.Began, s.changes.Ended = s.changes.Began[:0], s.changes.Ended[:0]
	for tid, old := range s.slots {
		clock, alive := s.clocks[tid]
		if old.still = alive && (clock.Ran == old.ran || (old.carrier != nil && s.isSameWait(old.carrier, clock.Ran-old.ran, 0))); old.still {
			old.ran = clock.Ran
			continue
		}
		s.changes.Ended = append(s.changes.Ended, old.hold)
		delete(s.slots, tid)
	}
	for tid, clock := range s.clocks {
		if s.slots[tid] == nil {
			hold := pin.Hold{Carrier: uint64(tid), Call: [4]uint64{uint64(clock.Ran)}}
			s.slots[tid], s.changes.Began = &slot{hold: hold, ran: clock.Ran, since: now}, append(s.changes.Began, hold)
		}
	}
	s.changes.Rest = min(pollRest*time.Since(now), lasting/4)
	return s.changes, nil
}

// Busy is zero, since a hold ends when its carrier runs.
func (*source) Busy(pin.Hold) time.Duration { return 0 }

func (s *source) Inspect(ctx context.Context, holds []pin.Hold) ([]dump.Task, error) {
	tasks := make([]dump.Task, len(holds))
	if s.stacks.busy() {
		return tasks, nil // the JVM runs one command at a time
	}
	if err := s.identify(ctx, holds); err != nil {
		return nil, err
	}
	if s.stacks.fetch(ctx, s.Process, s.slots) {
		return tasks, nil
	}
	blockers := s.kernel.Blockers()
	for i, hold := range holds {
		slot := s.slots[int(hold.Carrier)]
		switch c := slot.carrier; {
		case c == nil, c.lacksStack() && !s.stacks.givesUp(slot):
			continue
		case c.Task == 0:
			tasks[i] = dump.Task{ID: hold.Carrier, State: string(events.Idle)}
		default:
			if tasks[i] = s.task(c, blockers); tasks[i].Pin == nil || !s.recorder.claim(c.Task, slot.since) {
				tasks[i], slot.carrier = dump.Task{}, nil
				continue
			}
		}
		slot.task = &tasks[i]
	}
	return tasks, nil
}

// identify asks the JVM about its carriers, if one of holds is worth it and the budget allows.
func (s *source) identify(ctx context.Context, holds []pin.Hold) error {
	start, wanted := time.Now(), false
	for i := 0; i < len(holds) && !wanted && start.After(s.nextPrint); i++ {
		wanted = s.isWanted(s.slots[int(holds[i].Carrier)])
	}
	if !wanted {
		return nil
	}
	// There is no timeout: a JVM that hangs or is stopped shows in the metrics, and may recover.
	carriers, err := s.listCarriers(ctx)
	for errors.Is(err, errStopped) || errors.Is(err, errSilent) {
		if !pin.Sleep(ctx, lasting) {
			return nil
		}
		start = time.Now()
		carriers, err = s.listCarriers(ctx)
	}
	if err != nil {
		return err
	}
	const longestRest = time.Minute // for a JVM that was held up by something else
	s.nextPrint = time.Now().Add(min(printRest*time.Since(start), longestRest))

	byTID := map[int]*carrier{}
	for _, c := range carriers {
		byTID[c.thread.TID] = c
	}
	for tid, slot := range s.slots {
		if ran, _ := s.kernel.Clock(tid); slot.carrier != nil || ran != slot.ran {
			continue
		}
		if c := byTID[tid]; c == nil {
			slot.carrier = new(carrier) // of another pool
		} else if c.still {
			slot.carrier = c
		}
	}
	return nil
}

func (s *source) isWanted(slot *slot) bool {
	if slot.carrier != nil {
		return false
	}
	thread, _ := s.kernel.Thread(int(slot.hold.Carrier))
	promptly := s.release() >= firstWithScheduler && (thread.Syscall != unix.SYS_FUTEX || !s.recorder.works())
	return thread.Blocked && (promptly || time.Since(slot.since) >= lasting)
}
