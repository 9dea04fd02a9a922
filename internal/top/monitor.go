package top

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/target"
	"github.com/vtdiag/vtdiag/internal/watch"
	"github.com/vtdiag/vtdiag/internal/watch/pace"
	"github.com/vtdiag/vtdiag/internal/watch/sites"
)

const (
	dumpPeriod = time.Second
	maxNotes   = 16
)

var dumpBudget = pace.Budget{Share: 0.01, MaxPeriod: time.Minute}

// A monitor gathers what there is to show of one process. Only run waits for the process.
type monitor struct {
	watch.Watch
	pid  int
	opts watch.Options

	mu      sync.Mutex
	sites   sites.Tally
	mounted *dump.Dump // the latest, or nil
	notes   []string
}

func newMonitor(pid int, opts watch.Options) *monitor {
	return &monitor{pid: pid, opts: opts}
}

// run returns when the process ends or ctx is done.
func (w *monitor) run(ctx context.Context) error {
	var wg sync.WaitGroup
	defer wg.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stopListening := w.Listen(watch.Listener{Note: w.note})
	defer stopListening()
	sub := events.Subscribe(events.Filter{Kinds: []events.Kind{events.Pinned}}, w.Stream())
	defer sub.Close()
	wg.Go(func() {
		for e := range sub.Events() {
			w.add(e)
		}
	})
	wg.Go(func() { w.keepDumping(ctx) })
	return w.Run(ctx, target.Process(w.pid), w.opts)
}

// keepDumping learns of the tasks that are mounted but not pinned, which the watch does not describe.
// After a failure it opens the process anew, which may have called exec. The watch reports what lasts.
func (w *monitor) keepDumping(ctx context.Context) {
	for {
		_ = target.With(w.pid, func(program target.Program) error { return w.dumpRepeatedly(ctx, program) })
		if !pace.Sleep(ctx, dumpPeriod) {
			return
		}
	}
}

// dumpRepeatedly returns when a dump fails or ctx is done.
func (w *monitor) dumpRepeatedly(ctx context.Context, program target.Program) error {
	for {
		start := time.Now()
		d, err := target.DumpOptions{App: w.opts.App}.Read(ctx, program)
		if err != nil || d.Pause != nil {
			d = nil // The dump of a paused process has no tasks, although some may be mounted.
		}
		w.setMounted(d)
		rest := max(dumpBudget.Period(time.Since(start)), dumpPeriod)
		if !pace.Sleep(ctx, rest) || err != nil {
			return err
		}
	}
}

func (w *monitor) setMounted(d *dump.Dump) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.mounted = d
}

func (w *monitor) add(e events.Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.sites.Add(&e)
}

func (w *monitor) note(text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !slices.Contains(w.notes, text) {
		w.notes = append(w.notes[max(len(w.notes)-maxNotes+1, 0):], text)
	}
}
