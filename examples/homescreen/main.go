// Command homescreen is a bank's home screen, written with package task.
//
//	go run ./examples/homescreen -trace-pinned=full
//	curl -H 'X-Trace-Id: 42' localhost:8080/home
//	curl 'localhost:8080/home?fail=details'
//
// It has one deliberate pin, which the trace finds.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/vtdiag/vtdiag/agent"
	"github.com/vtdiag/vtdiag/agent/task"
)

func main() {
	var a agent.Agent
	a.RegisterFlags(flag.CommandLine)
	listen := flag.String("listen", "127.0.0.1:8080", "the `address` to serve on")
	flag.Parse()
	slog.SetDefault(slog.New(traceHandler{task.LogHandler(slog.NewTextHandler(os.Stderr, nil))}))

	if err := run(&a, *listen); err != nil {
		slog.Error("stopped", "error", err)
		os.Exit(1)
	}
}

func run(a *agent.Agent, address string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	fmt.Println("ready", listener.Addr())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	home := &homeScreen{
		ledger:     task.NewLimiter("ledger", 8, task.MaxWaiters(64)),
		background: task.NewSupervisor("background", nil),
	}
	mux := http.NewServeMux()
	mux.Handle("GET /home", home)
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 5 * time.Second}

	return task.Run(ctx, "main", func(ctx context.Context, g *task.Group) error {
		g.Go("agent", a.Run)
		g.Go("http", func(context.Context) error {
			if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				return err
			}
			return nil
		})
		<-ctx.Done()
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		return errors.Join(server.Shutdown(grace), home.background.Shutdown(grace))
	})
}
