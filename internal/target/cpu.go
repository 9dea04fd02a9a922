package target

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/watch/pace"
)

// hogChecks is how often it is checked, between two looks, which tasks have the carriers.
const hogChecks = 25

// cpuOf returns nil if there is neither a quota nor a hog.
func cpuOf(quota *dump.Quota, hogs []uint64) *dump.CPU {
	if quota == nil && hogs == nil {
		return nil
	}
	return &dump.CPU{Quota: quota, Hogs: hogs}
}

// findHogs returns the tasks that compute until end, while no carrier changes its task and others
// wait for one. It returns as soon as that fails to hold, and so costs a healthy program little.
//
// Two looks would not do: a few tasks that take turns are often on the same carriers at both.
func findHogs(ctx context.Context, program Program, first *dump.Dump, end time.Time) ([]uint64, error) {
	mounted, period := tasksByCarrier(first), time.Until(end)/hogChecks
	// lead counts how much more often a task was seen to compute than to be pinned.
	lead := map[uint64]int{}
	for d := first; isFullyMounted(d) && maps.Equal(mounted, tasksByCarrier(d)); {
		for _, task := range d.Tasks {
			if task.Pin == nil {
				lead[task.ID]++
			} else {
				lead[task.ID]--
			}
		}
		if time.Now().After(end) {
			maps.DeleteFunc(mounted, func(_ int, task uint64) bool { return lead[task] <= 0 })
			return slices.Sorted(maps.Values(mounted)), nil
		}
		if !slices.ContainsFunc(slices.Collect(maps.Values(mounted)), func(task uint64) bool { return lead[task] >= 0 }) {
			break // Pins hold the carriers.
		}
		if !pace.Sleep(ctx, period) {
			return nil, context.Cause(ctx)
		}
		var err error
		d, err = program.Dump(ctx, false)
		if err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// isFullyMounted reports whether tasks are queued while each carrier of a bounded scheduler has one.
func isFullyMounted(d *dump.Dump) bool {
	s := &d.Summary
	return s.MaxCarriers > 0 && s.Queued != nil && *s.Queued > 0 && len(tasksByCarrier(d)) >= s.MaxCarriers
}

// tasksByCarrier returns the id of the task on each carrier of the runtime's own scheduler, by the carrier's id.
func tasksByCarrier(d *dump.Dump) map[int]uint64 {
	tasks := map[int]uint64{}
	for _, task := range d.Tasks {
		if task.Mounted && task.Kind == "" && !task.Carrier.Custom {
			tasks[task.Carrier.TID] = task.ID
		}
	}
	return tasks
}
