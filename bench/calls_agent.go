package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/vtdiag/vtdiag/agent"
	"github.com/vtdiag/vtdiag/agent/task"
	"github.com/vtdiag/vtdiag/exporters"
)

var agentCalls = []call{
	{"`agent.Dump`, parked tasks", 10_000, amidTasks(func(ctx context.Context) error {
		_, err := agent.Dump(ctx, os.Getpid())
		return err
	})},
	{"`agent.DumpAll`, parked tasks", 10_000, amidTasks(func(ctx context.Context) error {
		_, err := agent.DumpAll(ctx, os.Getpid())
		return err
	})},
	{"`exporters.DumpHandler` with `all`, parked tasks", 10_000, amidTasks(func(ctx context.Context) error {
		response := httptest.NewRecorder()
		exporters.DumpHandler().ServeHTTP(response, httptest.NewRequestWithContext(ctx, http.MethodGet, "/?all", nil))
		if response.Code != http.StatusOK {
			return fmt.Errorf("status %d: %s", response.Code, response.Body)
		}
		return nil
	})},
}

var scrapeCall = call{
	"`Agent.Stats` and a scrape of `exporters.NewCollector`, names",
	50,
	func(ctx context.Context, n int) func() error {
		for i := range n {
			_ = task.Do(ctx, "name-"+strconv.Itoa(i), nothing) // It cannot fail.
		}
		registry := prometheus.NewRegistry()
		registry.MustRegister(exporters.NewCollector(new(agent.Agent).Stats))
		return func() error {
			_, err := registry.Gather()
			return err
		}
	},
}

// amidTasks has n tasks parked in this process while it calls look.
func amidTasks(look func(context.Context) error) func(context.Context, int) func() error {
	return func(ctx context.Context, n int) func() error {
		var parked sync.WaitGroup
		parked.Add(n)
		go spawnTasks(ctx, n, func(ctx context.Context) error { //nolint:errcheck // its tasks do not fail
			parked.Done()
			<-ctx.Done()
			return nil
		})
		parked.Wait()
		return func() error { return look(ctx) }
	}
}
