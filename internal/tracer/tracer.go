// Package tracer tells a person about pins while they happen.
package tracer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/pin"
	"github.com/vtdiag/vtdiag/internal/printable"
)

const (
	maxWaitingMessages = 256
	// grace is how long a tracer that was told to stop waits for a blocked output.
	grace = time.Second
)

// Options say how and where to trace.
type Options struct {
	// Silent leaves out all but notes.
	Silent bool
	// Full adds the stack to each site.
	Full bool
	// Output receives text, or each event if JSON is set.
	Output io.Writer
	JSON   bool
	Color  bool
	// Aside receives findings and notes if JSON is set.
	Aside io.Writer
	// Logger, if set, receives everything in place of the writers.
	Logger *slog.Logger
}

// A printer is one way to show a trace.
type printer interface {
	// event is given every event. first marks the first pin or failed submit at its site.
	event(e events.Event, first bool) error
	finding(dump.Process, dump.Finding) error
	note(string) error
	summary(Ranking, pin.BriefPins) error
}

func (o Options) printer() printer {
	switch {
	case o.Logger != nil:
		return logPrinter{o.Logger, o.Full}
	case o.JSON:
		return jsonPrinter{newTextPrinter(o.Aside, o), o.Output, new(JSONEncoder)}
	default:
		return newTextPrinter(o.Output, o)
	}
}

// Tell writes a note at once.
func (o Options) Tell(text string) { _ = o.printer().note(text) }

// Trace runs watch with the given tracker options, to which it adds its own
// callbacks, and shows what the trackers publish. It returns the number of pins
// once watch has returned and the summary is written.
//
// The output is written from other goroutines, so it never holds up a tracker.
// If it fails, watch's context is cancelled.
func Trace(ctx context.Context, opts Options, tracking pin.Options, watch func(context.Context, pin.Options) error) (pins int, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	t := &tracer{out: opts.printer(), cancel: cancel}
	tracking.Board = cmp.Or(tracking.Board, new(pin.Board))
	var streams []*events.Stream
	if !opts.Silent {
		streams = append(streams, tracking.Stream)
	}
	sub := events.Subscribe(events.Filter{}, streams...)
	messages := make(chan func() error, maxWaitingMessages)
	send := func(message func() error) {
		select {
		case messages <- message:
		default:
		}
	}
	tracking.Note = func(text string) { send(func() error { return t.out.note(text) }) }
	if !opts.Silent {
		tracking.Found = func(p dump.Process, f dump.Finding) { send(func() error { return t.out.finding(p, f) }) }
	}

	var told sync.WaitGroup
	told.Go(func() {
		for message := range messages {
			t.write(message)
		}
	})
	var watchErr error
	var stopped time.Time
	var brief pin.BriefPins
	done := make(chan struct{})
	go func() {
		defer close(done)
		for e := range sub.Events() {
			t.record(e)
		}
		told.Wait()
		if n := sub.Dropped(); n > 0 {
			t.write(func() error { return t.out.note(fmt.Sprintf("the output was too slow, and %d events were lost", n)) })
		}
		if !opts.Silent && (watchErr == nil || t.sites.Pins() > 0) {
			t.write(func() error { return t.out.summary(t.sites.Ranked(stopped), brief) })
		}
		if n := t.refusals.Pins(); n > 0 && !opts.JSON {
			t.write(func() error { return t.out.note(printable.Count(n, "submit") + " failed") })
		}
	}()

	watchErr, stopped = watch(ctx, tracking), time.Now()
	brief = tracking.Board.TakeBriefPins()
	close(messages)
	sub.Close()
	select {
	case <-done:
	case <-ctx.Done():
		select {
		case <-done:
		case <-time.After(grace):
			return 0, cmp.Or(watchErr, errors.New("the output of the trace is blocked; read it, or send it to a file"))
		}
	}
	return t.sites.Pins(), cmp.Or(watchErr, t.err)
}

type tracer struct {
	out             printer
	cancel          func()
	sites, refusals Sites

	mu  sync.Mutex // keeps the two writers' lines apart
	err error
}

func (t *tracer) record(e events.Event) {
	first := (e.Kind == events.Pinned && t.sites.Add(&e)) || (e.Kind == events.SubmitFailed && t.refusals.Add(&e))
	t.write(func() error { return t.out.event(e, first) })
}

func (t *tracer) write(emit func() error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.err == nil {
		if t.err = emit(); t.err != nil {
			t.cancel()
		}
	}
}
