package diagnose

import (
	"cmp"
	"slices"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/render/tasktext"
	"github.com/vtdiag/vtdiag/internal/watch/sites"
)

// maxSitesReported bounds the findings of a rule that reports each site by itself.
const maxSitesReported = 5

// pinnedTasks is a list of tasks that each have a Pin.
type pinnedTasks []*dump.Task

func pinnedIn(d *dump.Dump) pinnedTasks {
	var pinned pinnedTasks
	for i := range d.Tasks {
		if d.Tasks[i].Pin != nil {
			pinned = append(pinned, &d.Tasks[i])
		}
	}
	return pinned
}

// where returns the tasks for which keep is true.
func (tasks pinnedTasks) where(keep func(*dump.Task) bool) pinnedTasks {
	return slices.DeleteFunc(slices.Clone(tasks), func(task *dump.Task) bool { return !keep(task) })
}

// onScheduler returns the tasks that hold a carrier of the runtime's own scheduler.
func (tasks pinnedTasks) onScheduler() pinnedTasks {
	return tasks.where(func(task *dump.Task) bool { return !task.Carrier.Custom })
}

// bySite splits the tasks by the site of their pins, the site with the most first.
func (tasks pinnedTasks) bySite() []pinnedTasks {
	var groups []pinnedTasks
	index := map[sites.Key]int{}
	for _, task := range tasks {
		key := sites.KeyOf(task.Pin.Reason, task.Pin.Site, task.Pin.Holder).WithoutLines()
		if _, ok := index[key]; !ok {
			index[key] = len(groups)
			groups = append(groups, nil)
		}
		groups[index[key]] = append(groups[index[key]], task)
	}
	slices.SortStableFunc(groups, func(a, b pinnedTasks) int { return cmp.Compare(len(b), len(a)) })
	return groups
}

// pin returns the pin that stands for tasks of one site.
func (tasks pinnedTasks) pin() *dump.Pin { return tasks[0].Pin }

func (tasks pinnedTasks) oldest() *dump.Task {
	return slices.MaxFunc(tasks, func(a, b *dump.Task) int { return cmp.Compare(a.Pin.Age, b.Pin.Age) })
}

func (tasks pinnedTasks) ids() []uint64 {
	var ids []uint64
	for _, task := range tasks {
		ids = append(ids, task.ID)
	}
	return ids
}

// blame returns a finding whose culprits are the tasks, which are of one site.
func (tasks pinnedTasks) blame(severity dump.Severity, message string) dump.Finding {
	return dump.Finding{
		Severity: severity, Message: message, Remedy: remedyFor(tasks.pin()),
		Site: tasks.pin().Site.Function, Culprits: tasks.ids(),
	}
}

// blockedClause names what most of the tasks are blocked on, as the end of a sentence.
func (tasks pinnedTasks) blockedClause() string {
	counts := map[string]int{}
	for _, task := range tasks {
		counts[task.Pin.BlockedOn]++
	}
	commonest := slices.MaxFunc(tasks, func(a, b *dump.Task) int {
		return cmp.Compare(counts[a.Pin.BlockedOn], counts[b.Pin.BlockedOn])
	}).Pin.BlockedOn
	switch {
	case commonest == "":
		return ""
	case len(counts) == 1:
		return ", blocked on " + commonest
	default:
		return ", blocked for example on " + commonest
	}
}

func remedyFor(pin *dump.Pin) string { return cmp.Or(pin.Remedy, pin.Reason.Remedy()) }

func placeOf(pin *dump.Pin) string { return tasktext.Site(pin.Site, pin.Via, pin.Holder) }
