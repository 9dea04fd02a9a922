//go:build linux

// Command workload causes every event at a known rate and size, and exports its
// own metrics. It prints "ready ADDRESS", and exits when stdin closes.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"runtime"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/vtdiag/vtdiag/agent"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/exporters"
)

func main() {
	debug.SetMaxThreads(500)
	runtime.GOMAXPROCS(3)
	ctx := context.Background()

	var a agent.Agent
	go func() { check(a.Run(ctx)) }()
	// Nothing reads it, so it drops every event once it is full.
	defer a.Subscribe(events.Filter{Buffer: 1}).Close()

	startPins()
	startTasks(ctx)
	startRefusals(ctx)

	registry := prometheus.NewPedanticRegistry()
	check(registry.Register(exporters.NewCollector(a.Stats)))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	go func() { check(http.Serve(listener, promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))) }()
	fmt.Println("ready", listener.Addr())

	// A blocking read would be one more pin.
	check(syscall.SetNonblock(syscall.Stdin, true))
	_, err = io.Copy(io.Discard, os.NewFile(uintptr(syscall.Stdin), "stdin"))
	check(err)
}

// repeat starts f perSecond times a second. It makes up for late starts, so the
// rate holds on a busy machine.
func repeat(perSecond time.Duration, f func()) {
	go func() {
		for next := time.Now(); ; next = next.Add(time.Second / perSecond) {
			time.Sleep(time.Until(next))
			go f()
		}
	}()
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
