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
	"github.com/vtdiag/vtdiag/internal/threaddump"
	"github.com/vtdiag/vtdiag/internal/tracer"
)

const (
	dumpEvery = time.Second
	// Dumps take at most one part in so many of the time. A JVM's are
	// safepoints, and get what its watch leaves of 0.5%.
	goDumpRest, jvmDumpRest = 100, 1000
	// longestRest is for a dump that something else held up.
	longestRest = time.Minute
	// firstWithCheapDump is the first JDK known to need no full dump for stacks.
	firstWithCheapDump = 25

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
			for hasCheapDump(p.Info()) {
				start := time.Now()
				d, err := p.Dump(ctx, false)
				w.setMounted(d)
				if !pin.Sleep(ctx, restAfterDump(p.Info().Runtime, time.Since(start))) || err != nil {
					return nil
				}
			}
			// The process may yet exec another program.
			for pin.Sleep(ctx, dumpEvery) && !hasCheapDump(w.opts.Board.Process()) {
				w.setMounted(nil)
			}
			return nil
		})
	}
}

func hasCheapDump(p dump.Process) bool {
	return p.Runtime == dump.Go || threaddump.Release(p.RuntimeVersion) >= firstWithCheapDump
}

func restAfterDump(runtime dump.Runtime, took time.Duration) time.Duration {
	rest := goDumpRest * took
	if runtime == dump.JVM {
		rest = jvmDumpRest * took
	}
	return min(max(rest, dumpEvery), longestRest)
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
