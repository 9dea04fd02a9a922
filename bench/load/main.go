// Load is the process that the benchmarks look at:
//
//	load SCENARIO [SIZE...]
//
// It sets the scenario up, prints "ready ADDRESS", and serves net/http/pprof and
// /stall at that loopback address. It exits when its standard input closes, so
// it cannot outlive the harness.
package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	_ "net/http/pprof" // the peer of vtdiag dump
	"os"
	"runtime"
	"strconv"
	"sync"
)

// A scenario starts its tasks, and returns once they are in their steady state.
type scenario func(sizes []int) error

// scenarios is filled in by each scenario's own file.
var scenarios = map[string]scenario{}

func main() {
	log.SetFlags(0)
	log.SetPrefix("load: ")
	if err := run(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(args []string) error {
	if err := startScenario(args); err != nil {
		return err
	}
	// A collection that the setup began must not run into a measurement.
	runtime.GC()

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	// The heartbeat would add to the cost of an agent, so it waits to be asked for.
	heartbeat := sync.OnceValue(startHeartbeat)
	http.HandleFunc("/stall", func(w http.ResponseWriter, r *http.Request) { heartbeat().ServeHTTP(w, r) })
	go func() { log.Fatal(http.Serve(listener, nil)) }()
	fmt.Println("ready", listener.Addr())
	return awaitEndOfInput()
}

func startScenario(args []string) error {
	if len(args) == 0 || scenarios[args[0]] == nil {
		return errors.New("usage: load SCENARIO [SIZE...]")
	}
	var sizes []int
	for _, arg := range args[1:] {
		n, err := strconv.ParseUint(arg, 10, 31)
		if err != nil {
			return err
		}
		sizes = append(sizes, int(n))
	}
	return scenarios[args[0]](sizes)
}

func awaitEndOfInput() error {
	// Reading os.Stdin would block a thread, and add a pin to the scenario's.
	// A file that Go opens itself waits in the poller.
	stdin, err := os.Open("/dev/stdin")
	if err != nil {
		return err
	}
	defer stdin.Close()
	_, err = io.Copy(io.Discard, stdin)
	return err
}
