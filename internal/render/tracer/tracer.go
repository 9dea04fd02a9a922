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
	"github.com/vtdiag/vtdiag/internal/render/printable"
	"github.com/vtdiag/vtdiag/internal/watch"
	"github.com/vtdiag/vtdiag/internal/watch/sites"
)

// flushTimeout is how long a tracer that was told to stop waits for a blocked output.
const flushTimeout = time.Second

// ErrBlocked means that the end of a trace could not be written.
var ErrBlocked = errors.New("the output of the trace is blocked; read it, or send it to a file")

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
	summary(summary) error
}

// printer returns the printer for the trace of w.
func (o Options) printer(w *watch.Watch) printer {
	switch {
	case o.Logger != nil:
		return logPrinter{func() dump.Runtime { return w.Process().Runtime }, o.Logger, o.Full}
	case o.JSON:
		return jsonPrinter{newTextPrinter(o.Aside, o), o.Output, new(JSONEncoder)}
	default:
		return newTextPrinter(o.Output, o)
	}
}

// Tell writes a note at once.
func (o Options) Tell(text string) { _ = o.printer(nil).note(text) }

// Trace calls run, which must run w, and shows what w finds meanwhile. It returns once run
// has returned and the summary is written. Once ctx is done, it waits only a moment for a blocked output.
//
// The output is written from other goroutines, so it never holds up the watch. What a slow
// output loses is counted, and told at the end. If the output fails, run's context is cancelled.
func Trace(ctx context.Context, opts Options, w *watch.Watch, run func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	t := &tracer{Options: opts, out: opts.printer(w), cancel: cancel}
	listener := watch.Listener{Note: t.note}
	var streams []*events.Stream
	if !opts.Silent {
		listener.Finding = t.finding
		streams = append(streams, w.Stream())
	}
	sub := events.Subscribe(events.Filter{}, streams...)
	stopListening := w.Listen(listener)

	ended, done := make(chan ending, 1), make(chan struct{})
	go func() {
		defer close(done)
		for e := range sub.Events() {
			t.record(e)
		}
		end := <-ended
		end.lostEvents = int(sub.Dropped())
		end.lostNotices = stopListening()
		t.conclude(end)
	}()

	errRun := run(ctx)
	ended <- ending{time: time.Now(), failed: errRun != nil, brief: w.TakeBriefPins(), coverage: w.Coverage()}
	sub.Close()
	select {
	case <-done:
	case <-ctx.Done():
		select {
		case <-done:
		case <-time.After(flushTimeout):
			return cmp.Or(errRun, ErrBlocked)
		}
	}
	return cmp.Or(errRun, t.err)
}

type tracer struct {
	Options
	out                 printer
	cancel              func()
	pins, failedSubmits sites.Tally
	// folded has the findings that are only worth knowing, which text leaves to one closing line.
	folded foldedFindings

	mu  sync.Mutex // It keeps the lines of events and of notices apart.
	err error
}

// An ending is what is known once a watch has ended.
type ending struct {
	time                    time.Time
	failed                  bool
	brief                   watch.BriefPins
	coverage                watch.Coverage
	lostEvents, lostNotices int
}

func (t *tracer) record(e events.Event) {
	var first bool
	switch e.Kind {
	case events.Pinned:
		first = t.pins.Add(&e)
	case events.SubmitFailed:
		first = t.failedSubmits.Add(&e)
	}
	t.write(func() error { return t.out.event(e, first) })
}

func (t *tracer) note(text string) { t.write(func() error { return t.out.note(text) }) }

func (t *tracer) finding(p dump.Process, f dump.Finding) {
	if f.Severity == dump.Info && t.Logger == nil { // A logger has levels for that.
		t.folded.add(f)
		return
	}
	t.write(func() error { return t.out.finding(p, f) })
}

func (t *tracer) conclude(end ending) {
	if end.lostEvents > 0 {
		t.note(fmt.Sprintf("the output was too slow, and %d events were lost", end.lostEvents))
	}
	if end.lostNotices > 0 {
		t.note(fmt.Sprintf("the output was too slow, and %d findings and notes were lost", end.lostNotices))
	}
	if len(t.folded) > 0 {
		t.note(t.folded.String())
	}
	if !t.Silent && (!end.failed || t.pins.Pins() > 0) {
		s := summary{t.pins.Ranked(end.time), end.brief, end.coverage, end.lostEvents}
		t.write(func() error { return t.out.summary(s) })
	}
	if n := t.failedSubmits.Pins(); n > 0 && !t.JSON {
		t.note(printable.Count(n, "submit") + " failed")
	}
}

func (t *tracer) write(emit func() error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.err != nil {
		return
	}
	t.err = emit()
	if t.err != nil {
		t.cancel()
	}
}
