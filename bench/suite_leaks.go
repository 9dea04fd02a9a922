package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/vtdiag/vtdiag/dump"
)

func init() { suites["leaks"] = leaksSuite }

// leaksSuite measures what it costs to prove a leak in a large heap.
func leaksSuite(ctx context.Context, h *harness) ([]row, error) {
	megabytes := h.scaled(1000)
	tree, err := h.markHeap(ctx, "heap-tree", megabytes, "a tree")
	if err != nil {
		return nil, err
	}
	graph, err := h.markHeap(ctx, "heap-graph", megabytes, "a random graph")
	return slices.Concat(tree, graph), err
}

// markHeap fails unless one pass proves the scenario's one leak. Its times are those of the whole command.
func (h *harness) markHeap(ctx context.Context, scenario string, megabytes int, shape string) ([]row, error) {
	t, err := h.startTarget(ctx, scenario, megabytes)
	if err != nil {
		return nil, err
	}
	defer t.stop()
	d, err := h.why(ctx, t)
	if err != nil {
		return nil, err
	}
	if leaked := leakedTasks(d); len(leaked) != 1 || d.LeakSearch.Passes != 1 {
		return nil, fmt.Errorf("in %s, vtdiag why finds %d leaks with the search %+v and the notes %q, want 1 in one pass",
			shape, len(leaked), d.LeakSearch, d.Notes)
	}
	// A sample has no field of its own for the time on a CPU.
	cpu, err := h.measure(func() (sample, error) {
		cmd := command(ctx, h.program("vtdiag"), "why", t.pid)
		if err := cmd.Run(); err != nil {
			return sample{}, err
		}
		return sample{wall: cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()}, nil
	})
	if err != nil {
		return nil, err
	}
	whole, err := h.measureWhy(ctx, t)
	load := fmt.Sprintf("%d MB of pointers in %s", megabytes, shape)
	return []row{
		atMost("`why`, CPU time, a leak beside "+load, cpu.wall.Seconds(), 1, "s"),
		atMost("`why`, peak memory, a leak beside "+load, whole.peakMB, whyMemory, "MB"),
	}, err
}

// leakedTasks returns, by id, the tasks of which a dump says that they can never wake.
func leakedTasks(d *dump.Dump) map[uint64]dump.Task {
	leaked := map[uint64]dump.Task{}
	for task := range d.All() {
		if task.HasLeaked() {
			leaked[task.ID] = task
		}
	}
	return leaked
}
