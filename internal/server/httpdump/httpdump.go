// Package httpdump serves dumps over HTTP, a few at a time.
package httpdump

import (
	"context"
	"errors"
	"net/http"
	"net/url"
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

// A Queue bounds the dumps of all its handlers.
type Queue struct{ running *semaphore.Weighted }

// NewQueue returns an empty queue.
func NewQueue() Queue { return Queue{semaphore.NewWeighted(maxDumps)} }

// Handler returns the handler of the dumps of process pid. app adds to what counts as its own code.
func (q Queue) Handler(pid int, app ...string) http.Handler {
	read := func(ctx context.Context, all bool) (*dump.Dump, error) {
		return target.DumpOptions{All: all, App: app}.Dump(ctx, pid)
	}
	return &handler{
		Queue:    q,
		read:     read,
		requests: semaphore.NewWeighted(maxRequests),
		reading:  semaphore.NewWeighted(1),
	}
}

type handler struct {
	Queue
	read func(ctx context.Context, all bool) (*dump.Dump, error)
	// requests admits the requests for this process, and reading lets one of them read it.
	requests, reading *semaphore.Weighted
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	format, all, ok := parseQuery(r.URL.Query())
	if !ok {
		http.Error(w, "use format=text or format=json, and all=true or all=false", http.StatusBadRequest)
		return
	}
	if !h.requests.TryAcquire(1) {
		w.Header().Set("Retry-After", "1")
		http.Error(w, "too many requests for this dump; try again", http.StatusTooManyRequests)
		return
	}
	defer h.requests.Release(1)

	ctx, cancel := context.WithTimeoutCause(r.Context(), timeout, errTimeout)
	defer cancel()
	if err := h.withDump(ctx, all, func(d *dump.Dump) { send(w, d, format) }); err != nil {
		http.Error(w, printable.String(err.Error()), http.StatusServiceUnavailable)
	}
}

func parseQuery(query url.Values) (format string, all, ok bool) {
	switch query.Get("all") {
	case "", "1", "true":
		all = query.Has("all") // A bare "?all" is true.
	case "0", "false":
	default:
		return "", false, false
	}
	format = query.Get("format")
	return format, all, slices.Contains([]string{"", "text", "json"}, format)
}

// withDump takes a dump and passes it to use. A read that hangs is left behind, and
// holds up only later dumps of the same process.
func (h *handler) withDump(ctx context.Context, all bool, use func(*dump.Dump)) error {
	if h.reading.Acquire(ctx, 1) != nil {
		return context.Cause(ctx)
	}
	if h.running.Acquire(ctx, 1) != nil {
		h.reading.Release(1)
		return context.Cause(ctx)
	}
	defer h.running.Release(1)

	var d *dump.Dump
	var err error
	done := make(chan struct{})
	go func() {
		defer h.reading.Release(1)
		defer close(done)
		d, err = h.read(ctx, all)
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
func send(w http.ResponseWriter, d *dump.Dump, format string) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(timeout))
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	if format == "json" {
		w.Header().Set("Content-Type", "application/json")
		_ = d.WriteJSON(w)
	} else {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		_ = d.WriteText(w, dump.TextOptions{})
	}
}
