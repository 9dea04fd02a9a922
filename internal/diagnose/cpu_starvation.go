package diagnose

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/render/printable"
)

// cpuStarvation reports tasks that could run but get no CPU: because a few others keep
// every carrier, or because a cgroup's quota throttles the process.
var cpuStarvation = rule{kind: dump.CPUStarvation, find: findCPUStarvation}

func findCPUStarvation(p *pass) []dump.Finding {
	if p.CPU == nil {
		return nil
	}
	return slices.Concat(findHogs(p.Dump), findThrottling(p.Dump))
}

const hogRemedy = "A virtual thread keeps its carrier until it waits. Run long computations on a pool of " +
	"platform threads, or call Thread.yield() in their loops."

func findHogs(d *dump.Dump) []dump.Finding {
	hogs := mountedWhere(d, func(task *dump.Task) bool { return slices.Contains(d.CPU.Hogs, task.ID) })
	pinned := pinnedIn(d).onScheduler().where(func(task *dump.Task) bool { return !slices.Contains(hogs, task) })
	queued := d.Summary.Queued
	if len(hogs) == 0 || len(hogs)+len(pinned) < d.Summary.MaxCarriers || queued == nil || *queued == 0 {
		return nil // It has ended by the second look.
	}
	finding := dump.Finding{Severity: dump.Warning, Remedy: hogRemedy, Affected: *queued}
	for _, hog := range hogs {
		finding.Culprits = append(finding.Culprits, hog.ID)
	}
	finding.Message = fmt.Sprintf("For %s, every carrier has been held by %s that %s",
		printable.Duration(d.Interval), printable.Count(len(hogs), "task"), agree(len(hogs), "computes", "compute"))
	site, count := commonestSite(hogs)
	if count > 0 {
		finding.Site = site.Function
		finding.Message += shareIn(count, len(hogs), site)
	}
	if len(pinned) > 0 {
		finding.Message += ", or by " + printable.Count(len(pinned), "pin")
	}
	finding.Message += ". The scheduler has " + printable.Count(*queued, "task") + " queued."
	return []dump.Finding{finding}
}

// A burst of work is throttled now and then under any quota, and a process that just fills its
// quota is throttled often but briefly. A warning takes both of these.
const (
	// seriousThrottledPeriods is a share of the periods, of which there must be minThrottledPeriods.
	seriousThrottledPeriods = 0.5
	minThrottledPeriods     = 3
	// seriousThrottledTime is a share of the time between the looks.
	seriousThrottledTime = 0.1
)

func findThrottling(d *dump.Dump) []dump.Finding {
	q := d.CPU.Quota
	if q == nil || q.ThrottledPeriods <= 0 || q.Window <= 0 {
		return nil
	}
	finding := dump.Finding{Severity: dump.Info, Remedy: quotaRemedy(d)}
	if q.ThrottledPeriods >= minThrottledPeriods &&
		float64(q.ThrottledPeriods) >= seriousThrottledPeriods*float64(q.Periods) &&
		q.Throttled.Seconds() >= seriousThrottledTime*q.Window.Seconds() {
		finding.Severity = dump.Warning
	}
	share := q.Used.Seconds() / q.Window.Seconds() / q.Cores
	finding.Message = fmt.Sprintf("The cgroup %s has a quota of %s, and was throttled in %s of %s within %s. "+
		"This process used %s of the quota", q.Cgroup, cpus(q.Cores), printable.Number(q.ThrottledPeriods),
		printable.Count(q.Periods, "period"), printable.Duration(q.Window), printable.Percent(share))

	// Where tasks were at one instant is a hint, and too little to blame them.
	running := mountedWhere(d, func(task *dump.Task) bool { return task.Pin == nil && task.Wait == nil })
	site, count := commonestSite(running)
	if count > 0 {
		finding.Message += ", and has " + printable.Count(len(running), "running task") + shareIn(count, len(running), site)
	}
	finding.Message += "."
	return []dump.Finding{finding}
}

func quotaRemedy(d *dump.Dump) string {
	remedy := "Raise the quota, which is a container's CPU limit, or compute less: vtdiag profile shows where."
	fitting := int(math.Ceil(d.CPU.Quota.Cores))
	if d.Process.Runtime == dump.Go && d.Summary.Parallelism > max(fitting, 2) {
		remedy += fmt.Sprintf(" GOMAXPROCS is %d, which uses up the quota early in each period; set it to %d.",
			d.Summary.Parallelism, max(fitting, 2))
	}
	return remedy
}

// cpus returns "0.25 CPUs" or "1 CPU".
func cpus(cores float64) string {
	if cores == 1 {
		return "1 CPU"
	}
	return strconv.FormatFloat(math.Round(cores*1000)/1000, 'f', -1, 64) + " CPUs"
}

// mountedWhere returns the mounted tasks for which keep is true.
func mountedWhere(d *dump.Dump, keep func(*dump.Task) bool) []*dump.Task {
	var tasks []*dump.Task
	for i := range d.Tasks {
		if d.Tasks[i].Mounted && keep(&d.Tasks[i]) {
			tasks = append(tasks, &d.Tasks[i])
		}
	}
	return tasks
}

// commonestSite returns a site in the function that has the most of the tasks, and how many
// that has. Running tasks are seldom at one line. The count is zero if no task has a stack.
func commonestSite(tasks []*dump.Task) (commonest events.Frame, count int) {
	counts := map[string]int{}
	for _, task := range tasks {
		if len(task.Stack) == 0 {
			continue
		}
		site, _ := task.Site()
		counts[site.Function]++
		if counts[site.Function] > count {
			commonest, count = site, counts[site.Function]
		}
	}
	return commonest, count
}

// shareIn says that count of all tasks are at a site, as the end of a clause.
func shareIn(count, all int, site events.Frame) string {
	if count == all {
		return " in " + site.String()
	}
	return ", " + printable.Number(count) + " of them in " + site.String()
}
