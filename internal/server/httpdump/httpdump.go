// Package httpdump serves dumps and the reports of "why" over HTTP, a few at a time.
package httpdump

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/render/printable"
	"github.com/vtdiag/vtdiag/internal/target"
)

const (
	// maxDumps bounds the memory in use, since a dump is held until it is sent.
	maxDumps = 4
	// maxRequests bounds the requests for one process, running or waiting.
	maxRequests = 16
	// timeout bounds the waiting and taking of a dump, and again its sending.
	timeout = 2 * time.Minute
)

var errTimeout = errors.New("the dump took too long; " +
	"the process may hang on a file system, which its metrics would show")

// A Queue bounds the dumps of all its processes.
type Queue struct{ running *semaphore.Weighted }

// NewQueue returns an empty queue.
func NewQueue() Queue { return Queue{semaphore.NewWeighted(maxDumps)} }

// A Process has the handlers for one process, which take turns to read it.
type Process struct {
	queue Queue
	read  func(context.Context, depth) (*dump.Dump, error)
	// requests admits the requests for this process, and reading lets one of them read it.
	requests, reading *semaphore.Weighted
}

// A depth says how much of a process to examine.
type depth int

const (
	mountedTasks depth = iota
	allTasks
	twoLooks
)

// Process returns the handlers for process pid. app adds to what counts as its own code.
func (q Queue) Process(pid int, app ...string) *Process {
	read := func(ctx context.Context, depth depth) (*dump.Dump, error) {
		opts := target.DumpOptions{All: depth != mountedTasks, App: app}
		if depth == twoLooks {
			return opts.Why(ctx, pid, nil)
		}
		return opts.Dump(ctx, pid)
	}
	return &Process{
		queue:    q,
		read:     read,
		requests: semaphore.NewWeighted(maxRequests),
		reading:  semaphore.NewWeighted(1),
	}
}

// Dump returns the handler of dumps, which takes the parameters all and format.
func (p *Process) Dump() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch query := r.URL.Query(); {
		case !query.Has("all"), slices.Contains([]string{"0", "false"}, query.Get("all")):
			p.serve(w, r, mountedTasks)
		case slices.Contains([]string{"", "1", "true"}, query.Get("all")): // A bare "?all" is true.
			p.serve(w, r, allTasks)
		default:
			http.Error(w, "use all=true or all=false", http.StatusBadRequest)
		}
	})
}

// Why returns the handler that says why the process is stuck, which takes the parameter format.
func (p *Process) Why() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { p.serve(w, r, twoLooks) })
}

func (p *Process) serve(w http.ResponseWriter, r *http.Request, depth depth) {
	format := r.URL.Query().Get("format")
	if !slices.Contains([]string{"", "text", "json"}, format) {
		http.Error(w, "use format=text or format=json", http.StatusBadRequest)
		return
	}
	if !p.requests.TryAcquire(1) {
		w.Header().Set("Retry-After", "1")
		http.Error(w, "too many requests for this dump; try again", http.StatusTooManyRequests)
		return
	}
	defer p.requests.Release(1)

	ctx, cancel := context.WithTimeoutCause(r.Context(), timeout, errTimeout)
	defer cancel()
	if err := p.withDump(ctx, depth, func(d *dump.Dump) { send(w, d, depth, format) }); err != nil {
		http.Error(w, printable.String(err.Error()), http.StatusServiceUnavailable)
	}
}

// withDump takes a dump and passes it to use. A read that hangs is left behind, and
// holds up only later dumps of the same process.
func (p *Process) withDump(ctx context.Context, depth depth, use func(*dump.Dump)) error {
	if p.reading.Acquire(ctx, 1) != nil {
		return context.Cause(ctx)
	}
	if p.queue.running.Acquire(ctx, 1) != nil {
		p.reading.Release(1)
		return context.Cause(ctx)
	}
	defer p.queue.running.Release(1)

	var d *dump.Dump
	var err error
	done := make(chan struct{})
	go func() {
		defer p.reading.Release(1)
		defer close(done)
		d, err = p.read(ctx, depth)
	}()
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-done:
		if err == nil {
			use(d)
		}
		return err
	}
}

// send ignores errors, which mean that the client has gone.
func send(w http.ResponseWriter, d *dump.Dump, depth depth, format string) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(timeout))
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	if format == "json" {
		w.Header().Set("Content-Type", "application/json")
		_ = d.WriteJSON(w)
		return
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	if depth == twoLooks {
		_ = d.WriteReport(w, dump.TextOptions{})
	} else {
		_ = d.WriteText(w, dump.TextOptions{})
	}
}
