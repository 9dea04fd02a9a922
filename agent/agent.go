// Package agent looks at a live process, this one or another, without pausing it.
//
// [Dump] takes one snapshot. An [Agent] watches for pins, deadlocks and leaks, and
// reports them while they happen:
//
//	var a agent.Agent
//	a.RegisterFlags(flag.CommandLine)
//	flag.Parse()
//	go a.Run(ctx)
//
// A process needs no privilege to look at itself. To read another needs Linux
// and the permission that a debugger would need.
package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"regexp"
	"sync/atomic"
	"time"

	"github.com/vtdiag/vtdiag/agent/task"
	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/render/tracer"
	"github.com/vtdiag/vtdiag/internal/store/evidence"
	"github.com/vtdiag/vtdiag/internal/store/recording"
	"github.com/vtdiag/vtdiag/internal/target"
	"github.com/vtdiag/vtdiag/internal/watch"
)

// An Agent watches one process for pins. Within 1% of a core it also takes a census of
// every task, for the findings of [Why]. The zero value watches the calling process.
// Do not change its fields, or copy it, once Run has been called.
type Agent struct {
	// PID is the process to watch. Zero means this one.
	PID int
	// TracePinned says how to print pins. If it is empty, the environment
	// variable VTDIAG_TRACE_PINNED does; the default is [TraceOff].
	TracePinned TraceMode
	// Threshold is the age at which a pin is reported: 1ms or more. Zero means 20ms.
	Threshold time.Duration
	// Ignore leaves out a pin if it matches its blocker, or a function on its stack.
	Ignore *regexp.Regexp
	// App lists prefixes of functions, such as "example.com/billing", that count as the application's
	// besides its main module. A site is the innermost frame of the application.
	App []string

	// JFR attaches to a JVM and starts a flight recording in it, for its failed
	// submits. If that could harm the JVM, the trace says why, and the watch goes on without.
	JFR bool
	// Lifecycle implies JFR, and has the JVM report the start and end of each task
	// too, which triples the cost of a spawn.
	Lifecycle bool
	// Output receives the trace as text. Nil means standard error.
	Output io.Writer
	// Logger, if set, receives the trace in place of Output.
	Logger *slog.Logger

	// OnFinding, if set, is called with each finding when it appears, whatever TracePinned
	// is. The calls come one at a time, and a slow one does not hold up the watch.
	OnFinding func(dump.Finding)

	// Recording keeps all four events in a file, if it names one.
	Recording Recording
	// Evidence, if set, is a folder in which to save a dump and the recent events
	// when a finding first appears: at most once a minute, and 256 MB in all.
	Evidence string

	watch   watch.Watch
	running atomic.Bool
}

// A Recording is a file in the format of the JDK's Flight Recorder, from which the
// oldest events are dropped. A crash loses at most its last second.
type Recording struct {
	// File is never overwritten. If it exists, as after a crash, the first free of
	// app.1.jfr to app.9.jfr stands in for app.jfr.
	File string
	// MaxSize is in bytes: 1 MB or more. Zero means 250 MB.
	MaxSize int64
	// MaxAge is how long events are kept at least. Zero means as long as there is room.
	MaxAge time.Duration
}

// Run watches until ctx is done or the process exits, and then returns nil. If
// tracing is on it ends with a table of sites, so let it return before main does.
// An error is also written to Output or Logger.
//
// Where a process cannot read its own memory, as on macOS and Windows, Run says
// so once, polls [runtime.Stack] for at most 1% of the time, and takes no census.
func (a *Agent) Run(ctx context.Context) error {
	if !a.running.CompareAndSwap(false, true) {
		return errors.New("the agent is running already")
	}
	defer a.running.Store(false)

	output := tracer.Options{Output: cmp.Or[io.Writer](a.Output, os.Stderr), Logger: a.Logger}
	err := a.trace(ctx, output)
	if err != nil && !errors.Is(err, tracer.ErrBlocked) {
		// Run is mostly started by a go statement, which would lose the error.
		output.Tell(fmt.Sprint("not watching: ", err))
	}
	return err
}

func (a *Agent) trace(ctx context.Context, output tracer.Options) error {
	mode, err := a.mode()
	if err == nil && a.Threshold != 0 {
		err = watch.CheckThreshold(a.Threshold)
	}
	if err := cmp.Or(err, checkApp(a.App)); err != nil {
		return err
	}
	output.Silent, output.Full = mode == TraceOff, mode == TraceFull
	return tracer.Trace(ctx, output, &a.watch, a.run)
}

func (a *Agent) run(ctx context.Context) error {
	// What cannot be saved is no reason not to watch.
	folder, err := evidence.Open(a.Evidence)
	if err != nil {
		a.watch.Tell(fmt.Sprint("no evidence is saved: ", err))
	}
	defer folder.Keep(ctx, &a.watch, a.taskStreams()...)()
	defer a.record()()
	defer a.passOnFindings()()

	subject := target.Process(a.PID)
	if a.isSelf() {
		subject = target.Self()
	}
	return a.watch.Run(ctx, subject, watch.Options{
		Threshold: a.Threshold, Ignore: a.Ignore, App: a.App, JFR: a.JFR, Lifecycle: a.Lifecycle, Census: true,
	})
}

// passOnFindings calls OnFinding, if that is set.
func (a *Agent) passOnFindings() (stop func()) {
	if a.OnFinding == nil {
		return func() {}
	}
	stopListening := a.watch.Listen(watch.Listener{Finding: func(_ dump.Process, f dump.Finding) { a.OnFinding(f) }})
	return func() {
		if lost := stopListening(); lost > 0 {
			a.watch.Tell(fmt.Sprintf("OnFinding was too slow, and lost %d findings", lost))
		}
	}
}

// record starts the recording, if there is to be one.
func (a *Agent) record() (stop func()) {
	if a.Recording.File == "" {
		return func() {}
	}
	complain := func(err error) { a.watch.Tell(fmt.Sprint("recording: ", err)) }
	r, err := recording.Start(recording.Options{
		File:    recording.FreeName(a.Recording.File),
		MaxSize: a.Recording.MaxSize, MaxAge: a.Recording.MaxAge, Failed: complain,
	}, &a.watch, a.taskStreams()...)
	if err != nil {
		complain(err)
		return func() {}
	}
	return func() { r.Stop() }
}

// Findings returns what was wrong with the process at the last look. While Run is running that
// is at most a second old, or as old as the last census. It may be called from any goroutine.
func (a *Agent) Findings() []dump.Finding { return a.watch.Findings() }

// Subscribe returns a subscription to the process's events. Pins arrive only
// while Run is running. Close the subscription when done with it.
func (a *Agent) Subscribe(filter events.Filter) *events.Subscription {
	return events.Subscribe(filter, append(a.taskStreams(), a.watch.Stream())...)
}

// Stats returns the process's counters, at a cost that does not depend on its
// size. It may be called at any time, from any goroutine.
func (a *Agent) Stats() events.Stats {
	stats := a.watch.Stats()
	if a.isSelf() {
		own := task.Stats()
		stats.Tasks, stats.Limiters = own.Tasks, own.Limiters
		stats.Dropped += own.Dropped
	}
	return stats
}

// taskStreams returns the stream of package task, which is to be had only from inside.
func (a *Agent) taskStreams() []*events.Stream {
	if a.isSelf() {
		return []*events.Stream{task.Stream()}
	}
	return nil
}

func (a *Agent) isSelf() bool { return a.PID == 0 || a.PID == os.Getpid() }
