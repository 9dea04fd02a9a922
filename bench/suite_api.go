package main

import (
	"context"
	"fmt"
	"slices"
	"time"
)

func init() { suites["api"] = apiSuite }

// A call is a use of the Go API whose work grows with a number of items.
type call struct {
	name  string
	large int // a small input is a hundredth of that
	// prepare returns the work for n items. What it has started ends with ctx.
	prepare func(ctx context.Context, n int) (work func() error)
}

// apiSuite looks for public functions whose cost grows faster than their input.
func apiSuite(ctx context.Context, h *harness) ([]row, error) {
	var rows []row
	// A process keeps its dead goroutines, which dumps read, and the names of its tasks.
	for _, c := range slices.Concat(agentCalls, taskCalls, dataCalls, []call{scrapeCall}) {
		large := h.scaled(c.large)
		var each []time.Duration
		for _, n := range sizesAround(large) {
			ctx, cancel := context.WithCancel(ctx)
			t, err := compare(h.runs, c.prepare(ctx, n))
			cancel()
			if err != nil {
				return nil, fmt.Errorf("%s: %w", c.name, err)
			}
			each = append(each, t[0]/time.Duration(n))
		}
		rows = append(rows, scaling(c.name, large, each))
	}
	return rows, nil
}

// sizesAround returns a small size, the large one, and ten times that.
func sizesAround(large int) []int { return []int{max(large/100, 1), large, 10 * large} }

// scaling is a row of the time for each item at the sizes around large. Its target
// leaves room for the caches that a tenfold input outgrows.
func scaling(measure string, large int, each []time.Duration) row {
	const growth = 3
	sizes := sizesAround(large)
	return row{
		measure: fmt.Sprintf("%s, each of %d / %d / %d", measure, sizes[0], sizes[1], sizes[2]),
		vtdiag:  fmt.Sprintf("%v / %v / %v", each[0], each[1], each[2]),
		target:  fmt.Sprintf("≤ %d× at tenfold", growth),
		met:     each[2] <= growth*each[1],
	}
}

// repeat returns work that calls f n times.
func repeat(n int, f func() error) func() error {
	return func() (err error) {
		for i := 0; i < n && err == nil; i++ {
			err = f()
		}
		return err
	}
}
