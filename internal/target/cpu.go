package target

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/watch/pace"
)

// hogCheckPeriod is the rest between two checks of which tasks have the carriers.
const hogCheckPeriod = 40 * time.Millisecond

// A cpuMeasure is what [measureCPU] has found, for the dump of the second look.
type cpuMeasure struct {
	// cpu is nil if the process has neither a quota nor hogs.
	cpu   *dump.CPU
	notes []string
}

// measureCPU waits out the interval between two looks at a program, of which first was the first.
// It measures what keeps the program's tasks from computing meanwhile.
func measureCPU(ctx context.Context, program Program, first *dump.Dump, interval time.Duration) (cpuMeasure, error) {
	var cpu dump.CPU
	quota, notes, err := measureQuota(first.Process.PID, func() (err error) {
		end := time.Now().Add(interval)
		cpu.Hogs, err = findHogs(ctx, program, first, end)
		if err == nil && !pace.Sleep(ctx, time.Until(end)) {
			return context.Cause(ctx)
		}
		return err
	})
	cpu.Quota = quota
	if cpu.Quota == nil && cpu.Hogs == nil {
		return cpuMeasure{notes: notes}, err
	}
	return cpuMeasure{&cpu, notes}, err
}

// findHogs returns the tasks that compute until end, while no carrier changes its task and others
// wait for one. It returns as soon as that fails to hold, and so costs a healthy program little.
//
// Two looks would not do: a few tasks that take turns are often on the same carriers at both.
func findHogs(ctx context.Context, program Program, first *dump.Dump, end time.Time) ([]uint64, error) {
	mounted := tasksByCarrier(first)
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
		if !pace.Sleep(ctx, hogCheckPeriod) {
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
