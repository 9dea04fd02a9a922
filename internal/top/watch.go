package top

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/pin"
	"github.com/vtdiag/vtdiag/internal/target"
	"github.com/vtdiag/vtdiag/internal/tracer"
)

const (
	dumpEvery = time.Second
	// dumpRest keeps the dumps within one part in so many of the time.
	dumpRest = 100
	// longestRest is for a dump that something else held up.
	longestRest = time.Minute

	maxNotes = 16
)

// A watch gathers what there is to show of one process. Only run waits for the process.
type watch struct {
	pid  int
	opts pin.Options

	mu      sync.Mutex
	sites   tracer.Sites
	mounted *dump.Dump // the latest, or nil
	notes   []string
}

func newWatch(pid int, opts pin.Options) *watch {
	w := &watch{pid: pid}
	opts.Stream, opts.Board, opts.Note = new(events.Stream), new(pin.Board), w.note
	w.opts = opts
	return w
}

// run returns when the process ends or ctx is done.
func (w *watch) run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	sub := events.Subscribe(events.Filter{Kinds: []events.Kind{events.Pinned}}, w.opts.Stream)
	defer sub.Close()
	go func() {
		for e := range sub.Events() {
			w.add(e)
		}
	}()
	go w.keepDumping(ctx)
	return target.Watch(ctx, w.pid, w.opts)
}

// keepDumping learns of the tasks that are mounted but not pinned, which the
// tracker does not describe. It leaves failures to the tracker to report.
func (w *watch) keepDumping(ctx context.Context) {
	for ok := true; ok; ok = pin.Sleep(ctx, dumpEvery) {
		_ = target.With(w.pid, func(p target.Program) error {
			for {
				start := time.Now()
				d, err := p.Dump(ctx, false)
				if err == nil && d.Pause != nil {
					d = nil // it has no tasks, which is not to say that none is mounted
				}
				w.setMounted(d)
				rest := min(max(dumpRest*time.Since(start), dumpEvery), longestRest)
				if !pin.Sleep(ctx, rest) || err != nil {
					return nil
				}
			}
		})
	}
}

func (w *watch) setMounted(d *dump.Dump) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.mounted = d
}

func (w *watch) add(e events.Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.sites.Add(&e)
}

func (w *watch) note(text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !slices.Contains(w.notes, text) {
		w.notes = append(w.notes[max(len(w.notes)-maxNotes+1, 0):], text)
	}
}
