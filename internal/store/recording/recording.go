// Package recording keeps the events and findings of a watch in a file of bounded size and age.
package recording

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/events/jfr"
	"github.com/vtdiag/vtdiag/internal/store/atomicfile"
	"github.com/vtdiag/vtdiag/internal/watch"
	"github.com/vtdiag/vtdiag/internal/watch/pace"
)

const (
	// DefaultMaxSize is that of the JDK's recorder.
	DefaultMaxSize = 250e6
	minSize        = 1e6
	flushInterval  = time.Second
	maxChunk       = 4 << 20
)

// Options say where to record, and how much to keep.
type Options struct {
	// File may be a stream, such as /dev/stdout. That is appended to, and nothing is dropped from it.
	File      string
	Overwrite bool
	// MaxSize is in bytes, and zero means [DefaultMaxSize]. A MaxAge of zero means any.
	MaxSize int64
	MaxAge  time.Duration
	// Failed is told why the recording has stopped, or has lost events.
	Failed func(error)
}

// A Recording is being written.
type Recording struct {
	sub    *events.Subscription
	cancel func()
	wg     sync.WaitGroup
	failed func(error)

	stopListening func() (dropped int)

	mu     sync.Mutex
	file   *file
	writer *jfr.Writer
	events int
	broken bool
}

// Start creates the file, and records from now on the events, findings and exits
// of w, and the events of further streams.
func Start(opts Options, w *watch.Watch, further ...*events.Stream) (*Recording, error) {
	opts.MaxSize = cmp.Or(opts.MaxSize, DefaultMaxSize)
	if opts.MaxSize < minSize || opts.MaxAge < 0 {
		return nil, errors.New("a recording needs a size of 1 MB or more, and an age that is not negative")
	}
	f, err := create(opts)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	r := &Recording{file: f, writer: jfr.NewWriter(f, now), failed: opts.Failed}
	// An empty chunk makes it a recording from the start.
	if err := r.writer.Close(now); err != nil {
		f.discard()
		return nil, atomicfile.Explain(f.File, err)
	}

	var ctx context.Context
	ctx, r.cancel = context.WithCancel(context.Background())
	r.sub = events.Subscribe(events.Filter{}, append(further, w.Stream())...)
	r.stopListening = w.Listen(watch.Listener{Finding: r.addFinding, Exit: r.addExit})
	r.wg.Go(func() {
		for e := range r.sub.Events() {
			r.add(&e)
		}
	})
	r.wg.Go(func() {
		for pace.Sleep(ctx, flushInterval) {
			r.mu.Lock()
			r.flush()
			r.mu.Unlock()
		}
	})
	return r, nil
}

func (r *Recording) add(e *events.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.broken {
		return
	}
	r.writer.Add(e)
	if e.Kind != events.Pinned || e.Ongoing {
		r.events++
	}
	// A panic is about to end the process, so its event cannot wait for the next flush.
	if e.Outcome == events.Panic || r.writer.Buffered() > min(maxChunk, int(r.file.MaxSize/8)) {
		r.flush()
	}
}

func (r *Recording) addFinding(p dump.Process, f dump.Finding) {
	r.write(func() { r.writer.AddFinding(jfr.Finding{Finding: f, Time: time.Now(), PID: p.PID}) })
}

func (r *Recording) addExit(p dump.Process, at time.Time, isExec bool) {
	r.write(func() { r.writer.AddExit(jfr.Exit{Time: at, PID: p.PID, IsExec: isExec}) })
}

// write calls add, and writes a chunk at once, since a finding may be the last thing before a crash.
func (r *Recording) write(add func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.broken {
		add()
		r.flush()
	}
}

func (r *Recording) flush() {
	if r.broken {
		return
	}
	dropped, err := r.file.trim(int64(r.writer.Buffered()))
	if dropped {
		r.writer.Repeat()
	}
	r.check(cmp.Or(err, r.writer.Flush(time.Now())))
}

// check ends the recording at its first error, and reports that.
func (r *Recording) check(err error) {
	if err != nil && !r.broken {
		r.broken = true
		r.sub.Close()
		r.failed(atomicfile.Explain(r.file.File, err))
	}
}

// Stop ends the recording, and returns how many events it got.
func (r *Recording) Stop() int {
	lostNotices := r.stopListening()
	r.sub.Close()
	r.cancel()
	r.wg.Wait()
	r.flush()
	if !r.broken {
		r.check(r.writer.Close(time.Now()))
	}
	r.check(r.file.Close())
	if n := r.sub.Dropped() + uint64(lostNotices); n > 0 {
		r.failed(fmt.Errorf("%s lacks %d events, which came faster than the disk took them", r.file.File, n))
	}
	return r.events
}
