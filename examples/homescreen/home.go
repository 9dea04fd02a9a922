package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"runtime"
	"time"

	"github.com/vtdiag/vtdiag/agent/task"
)

type homeScreen struct {
	ledger     *task.Limiter
	background *task.Supervisor
}

type page struct {
	Accounts string `json:"accounts"`
	Details  string `json:"details"`
	Balances string `json:"balances"`
}

// ServeHTTP answers after the accounts and the slower of details and balances:
// 300 ms and 500 ms. The audit record is written after that.
func (h *homeScreen) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	traceID := cmp.Or(r.Header.Get("X-Trace-Id"), rand.Text())
	ctx, cancel := context.WithTimeout(withTraceID(r.Context(), traceID), 2*time.Second)
	defer cancel()
	bank := backend{failing: r.URL.Query().Get("fail")}

	var p page
	err := task.Run(ctx, "home", func(ctx context.Context, g *task.Group) (err error) {
		p.Accounts, err = bank.call(ctx, "accounts", 300*time.Millisecond)
		if err != nil {
			return err
		}
		g.Go("details", func(ctx context.Context) (err error) {
			p.Details, err = bank.call(ctx, "details", 200*time.Millisecond)
			return err
		})
		g.Go("balances", func(ctx context.Context) error {
			return task.Do(ctx, "ledger", func(ctx context.Context) (err error) {
				p.Balances, err = bank.call(ctx, "balances", 500*time.Millisecond)
				return err
			}, task.Limit(h.ledger))
		})
		return h.background.Go(ctx, "audit", writeAudit)
	})
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(p) // An error means that the client has gone.
}

// A backend stands for the services behind the page, one of which may be failing.
type backend struct{ failing string }

func (b backend) call(ctx context.Context, service string, latency time.Duration) (string, error) {
	select {
	case <-ctx.Done():
		slog.InfoContext(ctx, "cancelled", "service", service, "cause", context.Cause(ctx))
		return "", ctx.Err()
	case <-time.After(latency):
	}
	if service == b.failing {
		return "", fmt.Errorf("%s is down", service)
	}
	slog.InfoContext(ctx, "fetched", "service", service)
	return "your " + service, nil
}

// writeAudit is the deliberate pin. Like the client of a library that keeps its
// state in a thread, it waits while locked to that thread.
func writeAudit(ctx context.Context) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	time.Sleep(700 * time.Millisecond)
	slog.InfoContext(ctx, "audited")
	return nil
}
