package dumpfile

// This file tells which dumps can be compared. Most formats do not name their process, so two dumps count as
// related unless something in them shows that they are not.

import (
	"slices"
	"strings"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/snapshot"
)

func hasNote(d *dump.Dump, phrase string) bool {
	return slices.ContainsFunc(d.Notes, func(note string) bool { return strings.Contains(note, phrase) })
}

func isSameMoment(a, b *dump.Dump) bool { return !a.Time.IsZero() && a.Time.Equal(b.Time) }

func countListed(d *dump.Dump) int {
	n := len(d.Tasks)
	for i := range d.Unmounted {
		n += len(d.Unmounted[i].IDs)
	}
	return n
}

// whyUnfit says why a dump cannot be one of a series, or returns "".
// A task that a dump leaves out would seem to have moved on.
func whyUnfit(d *dump.Dump) string {
	switch {
	case d.Interval > 0 || d.Series != nil:
		return "it is the result of a comparison itself"
	case hasNote(d, "cut off") || hasNote(d, "is missing"):
		return "a part of it is missing"
	case countListed(d) < d.Summary.Tasks:
		return "it does not list every task"
	case countListed(d) < 2 || len(d.Unmounted) == 0:
		return "it has only lone traces, such as that of a panic"
	default:
		return ""
	}
}

// whyUnrelated says why a dump cannot be the next of the same process as another, or returns "".
func whyUnrelated(earlier, later *dump.Dump) string {
	if !later.Time.IsZero() && later.Time.Before(earlier.Time) {
		earlier, later = later, earlier
	}
	a, b := earlier.Process, later.Process
	switch {
	case a.Runtime != b.Runtime || differ(a.RuntimeVersion, b.RuntimeVersion):
		return "their runtimes differ"
	case a.PID != b.PID || a.Executable != b.Executable:
		// A format that names the process lists other tasks than one that does not.
		return "their pids or formats differ"
	case earlier.HasCrashed():
		return "the process ended with the first"
	case !snapshot.IsAnonymous(earlier) && !snapshot.IsAnonymous(later):
		return whyTasksDiffer(earlier, later)
	case !shareASite(earlier, later):
		return "they have no site in common"
	default:
		return ""
	}
}

// differ reports whether two values are known, and not the same.
func differ[T comparable](a, b T) bool {
	var unknown T
	return a != b && a != unknown && b != unknown
}

// whyTasksDiffer compares the tasks that have one id in both dumps. A process uses no id twice.
func whyTasksDiffer(earlier, later *dump.Dump) string {
	type known struct {
		task    *dump.Task
		cpuTime time.Duration
	}
	tasks := map[uint64]known{}
	groups := earlier.Groups()
	for g := range groups {
		for i, id := range groups[g].IDs {
			tasks[id] = known{&groups[g].Task, cpuTimeAt(&groups[g], i)}
		}
	}
	delete(tasks, 0)
	shared := 0
	for _, group := range later.Groups() {
		for i, id := range group.IDs {
			then, isShared := tasks[id]
			if !isShared {
				continue
			}
			shared++
			if differ(then.task.CreatedBy.Function, group.Task.CreatedBy.Function) {
				return "one id stands for tasks that were started in different places"
			}
			if cpuTime := cpuTimeAt(&group, i); cpuTime > 0 && cpuTime < then.cpuTime {
				return "a thread has used less CPU time in the second"
			}
		}
	}
	if shared == 0 {
		return "they have no task in common"
	}
	return ""
}

func cpuTimeAt(g *dump.Group, i int) time.Duration {
	if i < len(g.Identities) {
		return g.Identities[i].CPUTime
	}
	return 0
}

func shareASite(a, b *dump.Dump) bool {
	sites := map[events.Frame]bool{}
	for _, group := range a.Groups() {
		site, _ := group.Task.Site()
		sites[site] = true
	}
	return slices.ContainsFunc(b.Groups(), func(group dump.Group) bool {
		site, _ := group.Task.Site()
		return sites[site]
	})
}
