// Bench measures vtdiag beside its peers, and prints a Markdown table for each
// suite. It is a module of its own so that the peers are no dependencies of
// vtdiag. Run it from this directory, on a machine that is otherwise idle:
//
//	go run . [-runs N] [-scale F] [-v] [SUITE...]
//
// A missed target shows in the table. Only a failure to measure is an error.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
)

// A suite measures one feature.
type suite func(context.Context, *harness) ([]row, error)

// suites is filled in by each suite's own file.
var suites = map[string]suite{}

func main() {
	log.SetFlags(0)
	log.SetPrefix("bench: ")
	h := new(harness)
	flag.IntVar(&h.runs, "runs", 5, "take each median over `N` runs")
	flag.Float64Var(&h.scale, "scale", 1, "multiply the large loads by `F`; the targets are set for 1")
	flag.BoolVar(&h.verbose, "v", false, "list the lock holders that were missed, by where the lock was taken")
	flag.Parse()
	if err := h.run(flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func (h *harness) run(names []string) error {
	if h.runs <= 0 || h.scale <= 0 {
		return errors.New("-runs and -scale must be positive")
	}
	known := slices.Sorted(maps.Keys(suites))
	if len(names) == 0 {
		names = known
	}
	for _, name := range names {
		if suites[name] == nil {
			return fmt.Errorf("no suite %q: choose from %s", name, strings.Join(known, ", "))
		}
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := os.MkdirTemp("", "vtdiag-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	h.dir = dir
	if err := h.build(ctx, "..", "./cmd/vtdiag"); err != nil {
		return err
	}
	if err := h.build(ctx, ".", "./load", "./meter"); err != nil {
		return err
	}

	machine, err := describeMachine()
	if err != nil {
		return fmt.Errorf("describe this machine: %w", err)
	}
	fmt.Printf("%s. Medians of %d runs, at scale %g.\n", machine, h.runs, h.scale)
	for _, name := range names {
		rows, err := suites[name](ctx, h)
		if err != nil {
			return fmt.Errorf("suite %s: %w", name, err)
		}
		fmt.Printf("\n## %s\n\n%s", name, table(rows))
	}
	return nil
}
