package main

import (
	"context"
	"fmt"
	"path/filepath"
	"time"
)

func init() { suites["profile"] = profileSuite }

// profileSuite measures what the eBPF probe costs a busy target, beside runtime/trace and fgprof.
func profileSuite(ctx context.Context, h *harness) ([]row, error) {
	const loadTime = 400 * time.Millisecond
	profiler := h.outside("profile", "-duration", "1h", "-o", filepath.Join(h.dir, "wall.pb.gz"))
	crowd := h.scaled(100_000)

	var rows []row
	for _, load := range []struct {
		scenario string
		census
		limit float64
	}{
		{"compute", census{100, 8}, 1.5},
		{"compute", census{crowd, 8}, 1.5},
		{"switch", census{100, 8}, 1.5},
		{"switch", census{crowd, 8}, 1.5},
		{"switch", census{100, h.scaled(1000)}, 4},
	} {
		t, err := h.startTarget(ctx, load.scenario, load.parked, load.pinned)
		if err != nil {
			return nil, err
		}
		peers, fgprof, err := h.peerLosses(ctx, t)
		var ours loss
		if err == nil {
			ours, err = h.throughputLoss(ctx, t, profiler, loadTime)
		}
		t.stop()
		if err != nil {
			return nil, err
		}
		measure := fmt.Sprintf("throughput lost, %s, %d parked, %d pinned", load.scenario, load.parked, load.pinned)
		r := lossRow(measure, ours, peers, load.limit)
		if load.parked == crowd {
			r.target, r.met = r.target+", and a tenth of fgprof's", r.met && ours.median <= fgprof.median/10
		}
		rows = append(rows, r)
	}
	return rows, nil
}
