//go:build linux && (amd64 || arm64)

package wall

import (
	"context"
	"sync"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/hotspot"
	"github.com/vtdiag/vtdiag/internal/pin"
	"github.com/vtdiag/vtdiag/internal/target"
)

var watchedRate = rate{period: 50 * time.Millisecond, budget: 0.01}

const watchedNote = "Made from the kernel's clocks and a watch of the JVM's pins. Running time has no stack. " +
	"A pin under 20ms counts as idle, and so may one under a second that the flight recorder does not see."

// watched is the method for a JVM, whose stacks only the JVM can read.
type watched struct {
	ctx     context.Context
	profile *Profile
	roster  *hotspot.Roster

	before, now            map[int]hotspot.Clock
	lifetime, ran, waiting time.Duration

	stop func()
	// failed is done once the watch has failed.
	failed context.Context
	notes  []string
	open   map[events.PinID]events.Event
	ended  []events.Event
}

func startWatch(ctx context.Context, jvm *hotspot.Process, p *Profile) *watched {
	w := &watched{
		ctx: ctx, profile: p, roster: jvm.NewRoster(),
		before: map[int]hotspot.Clock{}, now: map[int]hotspot.Clock{}, open: map[events.PinID]events.Event{},
	}
	var mu sync.Mutex
	opts := pin.Options{Stream: new(events.Stream), Board: new(pin.Board), Note: func(text string) {
		mu.Lock()
		defer mu.Unlock()
		w.notes = append(w.notes, text)
	}}
	sub := events.Subscribe(events.Filter{Kinds: []events.Kind{events.Pinned}}, opts.Stream)
	watching, cancel := context.WithCancelCause(ctx)
	var wg sync.WaitGroup
	wg.Go(func() {
		defer sub.Close()
		cancel(target.Track(watching, jvm, opts))
	})
	wg.Go(func() {
		for e := range sub.Events() {
			if key := e.PinID(); e.Ongoing {
				w.open[key] = e
			} else {
				delete(w.open, key)
				w.ended = append(w.ended, e)
			}
		}
	})
	w.failed, w.stop = watching, func() {
		cancel(nil)
		wg.Wait()
	}
	pin.Await(watching, func() bool { return opts.Board.Stats().Watch != nil }) // the recorder takes a moment to start
	p.Notes = append(p.Notes, watchedNote)
	return w
}

func (w *watched) sleep(d time.Duration) { pin.Sleep(w.ctx, d) }

func (w *watched) look(elapsed time.Duration) error {
	if err := context.Cause(w.failed); err != nil {
		return err
	}
	w.before, w.now = w.now, w.before
	if err := w.roster.Read(w.now); err != nil {
		return err
	}
	for tid, clock := range w.now {
		if old, ok := w.before[tid]; ok && w.roster.IsCarrier(tid) {
			w.lifetime, w.ran, w.waiting = w.lifetime+elapsed, w.ran+clock.Ran-old.Ran, w.waiting+clock.Waited-old.Waited
		}
	}
	return nil
}

func (w *watched) finish() {
	w.stop()
	p, blocked := w.profile, w.lifetime-w.ran-w.waiting
	end := p.Start.Add(p.Duration)
	add := func(e *events.Event, until time.Time) {
		d := max(min(until.Sub(p.Start), p.Duration)-max(e.Began().Sub(p.Start), 0), 0)
		p.atPin(e).Time += d
		blocked -= d
	}
	for i := range w.ended {
		add(&w.ended[i], w.ended[i].Time)
	}
	for _, e := range w.open {
		add(&e, end)
	}
	for state, d := range map[State]time.Duration{RunningJava: w.ran, WaitingForCPU: w.waiting, Idle: max(blocked, 0)} {
		p.At(state, &dump.Task{}, "").Time += d
	}
	p.Notes = append(p.Notes, w.notes...)
}
