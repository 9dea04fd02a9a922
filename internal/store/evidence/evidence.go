// Package evidence saves a dump and the recent events when a finding appears.
package evidence

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/events/jfr"
	"github.com/vtdiag/vtdiag/internal/target"
	"github.com/vtdiag/vtdiag/internal/watch"
	"github.com/vtdiag/vtdiag/internal/watch/pace"
	"github.com/vtdiag/vtdiag/internal/watch/sites"
)

const (
	// saveInterval is the least time between two saves for one process. Findings that
	// appear meanwhile wait for the next.
	saveInterval = time.Minute
	maxEvents    = 2000
	maxOpen      = 20_000
	maxFindings  = 64
	dumpTimeout  = time.Minute
	// lastDumpTimeout is for a dump that holds up a shutdown.
	lastDumpTimeout = 2 * time.Second
)

// A keeper keeps the evidence of one process.
type keeper struct {
	folder *Folder
	tell   func(string)
	due    chan struct{}

	mu       sync.Mutex
	process  dump.Process
	findings []dump.Finding
	recent   []events.Event // the pins that have ended, and failed submits
	// open has the pins that go on. However old, they may be the cause.
	open sites.Open
}

// Keep saves evidence for the findings of w, with its pins and failed submits and those
// of further streams, until stop is called. f may be nil.
func (f *Folder) Keep(ctx context.Context, w *watch.Watch, further ...*events.Stream) (stop func()) {
	if f == nil {
		return func() {}
	}
	k := &keeper{folder: f, tell: w.Tell, due: make(chan struct{}, 1), open: sites.Open{Max: maxOpen}}
	stopListening := w.Listen(watch.Listener{Finding: k.found})

	ctx, cancel := context.WithCancel(ctx)
	filter := events.Filter{Kinds: []events.Kind{events.Pinned, events.SubmitFailed}}
	sub := events.Subscribe(filter, append(further, w.Stream())...)
	var wg sync.WaitGroup
	wg.Go(func() {
		for e := range sub.Events() {
			k.add(e)
		}
	})
	wg.Go(func() { k.run(ctx) })
	return func() {
		stopListening()
		sub.Close()
		cancel()
		wg.Wait()
	}
}

func (k *keeper) add(e events.Event) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if e.Ongoing {
		k.open.Begin(&e)
		return
	}
	k.open.End(&e)
	k.recent = append(k.recent[max(len(k.recent)-maxEvents+1, 0):], e)
}

func (k *keeper) found(p dump.Process, finding dump.Finding) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.process = p
	if len(k.findings) < maxFindings {
		k.findings = append(k.findings, finding)
	}
	select {
	case k.due <- struct{}{}:
	default:
	}
}

func (k *keeper) run(ctx context.Context) {
	// Findings come in bursts, which one save should cover.
	const gatherTime = 100 * time.Millisecond
	for {
		select {
		case <-k.due:
			pace.Sleep(ctx, gatherTime)
		case <-ctx.Done():
		}
		// What is due at the end is saved too: the process may just have crashed.
		k.save(ctx)
		if ctx.Err() != nil {
			return
		}
		pace.Sleep(ctx, saveInterval)
	}
}

func (k *keeper) save(ctx context.Context) {
	k.mu.Lock()
	process, findings, recent := k.process, k.findings, slices.Clone(k.recent)
	for _, e := range k.open.OldestFirst() {
		recent = append(recent, *e)
	}
	k.findings = nil
	k.mu.Unlock()
	if findings == nil {
		return
	}

	timeout := dumpTimeout
	if ctx.Err() != nil {
		ctx, timeout = context.WithoutCancel(ctx), lastDumpTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	d, err := target.Dump(ctx, process.PID, false)
	if err != nil {
		d = &dump.Dump{
			Version: dump.Version, Time: time.Now().UTC(), Process: process,
			Notes: []string{fmt.Sprintf("No tasks could be read: %v.", err)},
		}
	}
	for _, f := range findings {
		isSame := func(other dump.Finding) bool { return other.Kind == f.Kind && other.Site == f.Site }
		if !slices.ContainsFunc(d.Findings, isSame) {
			d.Findings = append(d.Findings, f)
		}
	}

	about := fmt.Sprintf("%d-%s", process.PID, findings[0].Kind)
	name, err := k.folder.save(about, d.WriteJSON, func(w io.Writer) error { return writeRecording(w, recent) })
	if err != nil {
		k.tell(fmt.Sprint("saving evidence: ", err))
	} else {
		k.tell("saved evidence in " + name + ".json and .jfr")
	}
}

func writeRecording(w io.Writer, all []events.Event) error {
	start := time.Now()
	if len(all) > 0 {
		start = all[0].Began()
	}
	writer := jfr.NewWriter(w, start)
	for i := range all {
		writer.Add(&all[i])
	}
	return writer.Close(time.Now())
}
