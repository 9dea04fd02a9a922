package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/server/httpdump"
	"github.com/vtdiag/vtdiag/internal/target"
	"github.com/vtdiag/vtdiag/internal/watch"
)

// startupTime is how long a new watch may take before its process counts as down.
const startupTime = 5 * time.Second

// A watched is a process that the server watches.
type watched struct {
	pid            int
	container, pod string
	unit           string // of systemd
	since          time.Time
	watch.Watch
	dumps    *httpdump.Process
	turnover turnover
	failure  atomic.Pointer[failure] // nil unless the last attempt to read it failed
}

// A failure says why a process cannot be read.
type failure struct {
	cause      string
	executable string
}

// A status is what is known of a watched process at one moment.
type status struct {
	process dump.Process
	unit    string
	// stats has a Watch only if the process has just been examined. If not, cause says why.
	stats    events.Stats
	cause    string
	coverage watch.Coverage
}

// isStarting reports whether it is too early to say if the process can be read.
func (s status) isStarting() bool { return s.stats.Watch == nil && s.cause == "" }

func (t *watched) status() status {
	s := status{process: t.Process(), unit: t.unit, stats: t.Stats(), coverage: t.Coverage()}
	switch failure := t.failure.Load(); {
	case s.stats.Watch != nil:
	case failure != nil:
		s.cause = failure.cause
		s.process.Executable = cmp.Or(s.process.Executable, failure.executable)
	case time.Since(t.since) >= startupTime:
		s.cause = "it has not been examined lately; it may hang on a file system, or vtdiag may lack CPU time"
	}
	return s
}

// setFailure records the outcome of an attempt to read the process.
func (t *watched) setFailure(err error) {
	if err == nil {
		t.failure.Store(nil)
		return
	}
	if errors.Is(err, target.ErrUnknownRuntime) {
		err = target.ErrUnknownRuntime // The whole message has a path, and anyone may read the metrics.
	}
	t.failure.Store(&failure{cause: err.Error(), executable: executableOf(t.pid)})
}

// watch serves process pid until it ends or ctx is done.
func (s *server) watch(ctx context.Context, pid int) {
	t := &watched{pid: pid, since: time.Now(), dumps: s.dumps.Process(pid, s.Watching.App...)}
	t.container, t.pod = target.Container(pid)
	t.unit = unitOf(pid)
	if !s.add(t) {
		return
	}
	defer s.remove(t)

	stopListening := t.Listen(watch.Listener{Note: s.Note})
	defer stopListening()
	stopKeeping := s.evidence.Keep(ctx, &t.Watch)
	defer stopKeeping()

	opts := s.Watching
	opts.Pool, opts.Census = &s.pool, true
	// A process that was named stays a target whatever it runs. One that was discovered can be discovered again.
	retry := target.Retry{AnyRuntime: len(s.PIDs) > 0, Report: t.setFailure}
	if err := t.Run(ctx, target.Retried(pid, retry), opts); err != nil {
		t.Tell(fmt.Sprint("no longer watching ", err))
	} else if ctx.Err() == nil && len(s.PIDs) > 0 {
		t.Tell(fmt.Sprintf("process %d has ended", pid))
	}
}

// add reports false if the process is watched already.
func (s *server) add(t *watched) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.watched[t.pid] != nil {
		return false
	}
	s.watched[t.pid] = t
	return true
}

func (s *server) remove(t *watched) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.watched, t.pid)
}

func (s *server) setDenied(n int) { s.denied.Store(int64(n)) }

// all returns the watched processes in order of pid.
func (s *server) all() []*watched {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedFunc(maps.Values(s.watched), func(a, b *watched) int { return a.pid - b.pid })
}
