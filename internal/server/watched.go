package server

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/vtdiag/vtdiag/internal/target"
	"github.com/vtdiag/vtdiag/internal/watch"
)

// A watched is a process that the server watches.
type watched struct {
	pid            int
	container, pod string
	since          time.Time
	watch.Watch
	dumps http.Handler
}

// watch serves process pid until it ends or ctx is done.
func (s *server) watch(ctx context.Context, pid int) {
	t := &watched{pid: pid, since: time.Now(), dumps: s.dumps.Handler(pid)}
	t.container, t.pod = target.Container(pid)
	if !s.add(t) {
		return
	}
	defer s.remove(t)

	stopListening := t.Listen(watch.Listener{Note: s.Note})
	defer stopListening()
	stopKeeping := s.evidence.Keep(ctx, &t.Watch)
	defer stopKeeping()

	opts := s.Watching
	opts.Pool = &s.pool
	if err := t.Run(ctx, target.Retried(pid), opts); err != nil {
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
