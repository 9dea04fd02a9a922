// Package httpdump serves dumps over HTTP, a few at a time.
package httpdump

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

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

var errTimeout = errors.New("the dump took too long; the process may hang on a file system, which its metrics would show")

// A Queue bounds the dumps of all its handlers.
type Queue struct{ running semaphore }

// NewQueue returns an empty queue.
func NewQueue() Queue { return Queue{make(semaphore, maxDumps)} }

// Handler returns the handler of the dumps of process pid.
func (q Queue) Handler(pid int) http.Handler {
	return &handler{Queue: q, pid: pid, requests: make(semaphore, maxRequests), reading: make(semaphore, 1)}
}

type handler struct {
	Queue
	pid               int
	requests, reading semaphore
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	format, all := query.Get("format"), query.Get("all")
	if !slices.Contains([]string{"", "text", "json"}, format) || !slices.Contains([]string{"", "1", "true", "0", "false"}, all) {
		http.Error(w, "use format=text or format=json, and all=true or all=false", http.StatusBadRequest)
		return
	}
	select {
	case h.requests <- struct{}{}:
		defer h.requests.release()
	default:
		w.Header().Set("Retry-After", "1")
		http.Error(w, "too many requests for this dump; try again", http.StatusTooManyRequests)
		return
	}

	ctx, cancel := context.WithTimeoutCause(r.Context(), timeout, errTimeout)
	defer cancel()
	err := h.with(ctx, query.Has("all") && all != "0" && all != "false", func(d *dump.Dump) { send(w, d, format) })
	if err != nil {
		http.Error(w, printable.String(err.Error()), http.StatusServiceUnavailable)
	}
}

// with takes a dump and passes it to use. A read that hangs is left behind, and
// holds up only later dumps of the same process.
func (h *handler) with(ctx context.Context, all bool, use func(*dump.Dump)) error {
	if !h.reading.acquire(ctx) {
		return context.Cause(ctx)
	}
	if !h.running.acquire(ctx) {
		h.reading.release()
		return context.Cause(ctx)
	}
	defer h.running.release()

	var d *dump.Dump
	var err error
	done := make(chan struct{})
	go func() {
		defer h.reading.release()
		defer close(done)
		d, err = target.Dump(ctx, h.pid, all)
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

type semaphore chan struct{}

func (s semaphore) acquire(ctx context.Context) bool {
	select {
	case s <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (s semaphore) release() { <-s }
