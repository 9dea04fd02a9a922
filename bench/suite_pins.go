package main

import (
	"context"
	"errors"
	"fmt"
	"time"
)

func init() { suites["pins"] = pinsSuite }

// pinsSuite measures what it costs to trace pins, beside runtime/trace and fgprof.
func pinsSuite(ctx context.Context, h *harness) ([]row, error) {
	// With the runtime's own threads, 94 pins make 100.
	const fewPins = 94
	ways := []struct {
		name    string
		observe observer
	}{{"`pins`", h.outside("pins")}, {"agent", agentObserver}}

	var rows []row
	for _, load := range []struct {
		census
		limit float64
	}{
		{census{parked: 1000, pinned: fewPins}, 1},
		{census{parked: h.scaled(1_000_000), pinned: fewPins}, 1},
		{census{parked: 1000, pinned: h.scaled(2000)}, 3},
	} {
		t, err := startCrowd(ctx, h, load.census)
		if err != nil {
			return nil, err
		}
		defer t.stop()
		for _, way := range ways {
			pid, stop, err := way.observe(ctx, t)
			if err != nil {
				return nil, err
			}
			share, err := h.steadyShare(pid)
			if err := errors.Join(err, stop()); err != nil {
				return nil, err
			}
			measure := fmt.Sprintf("%s, %d goroutines, %d pinned", way.name, load.parked, load.pinned)
			rows = append(rows, atMost(measure, share, load.limit, "% of a core"))
		}
	}

	t, err := h.startTarget(ctx, "switch", h.scaled(100_000), 8)
	if err != nil {
		return nil, err
	}
	defer t.stop()
	peers, _, err := h.peerLosses(ctx, t)
	if err != nil {
		return nil, err
	}
	for _, way := range ways {
		ours, err := h.throughputLoss(ctx, t, way.observe, quickStart)
		if err != nil {
			return nil, err
		}
		rows = append(rows, lossRow(way.name+", throughput lost by a busy target", ours, peers, 1))
	}
	return rows, nil
}

// quickStart is enough for an observer that has nothing to load.
const quickStart = 150 * time.Millisecond

// peerLosses describes what the peers cost t, and returns fgprof's loss.
func (h *harness) peerLosses(ctx context.Context, t *target) (string, loss, error) {
	trace, err := h.throughputLoss(ctx, t, traceObserver, quickStart)
	if err != nil {
		return "", loss{}, err
	}
	fgprof, err := h.throughputLoss(ctx, t, fgprofObserver, quickStart)
	return fmt.Sprintf("`runtime/trace`: %s; fgprof: %s", trace, fgprof), fgprof, err
}
