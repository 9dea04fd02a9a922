package dump

import (
	"bufio"
	"cmp"
	"io"
	"slices"
	"strings"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/render/printable"
	"github.com/vtdiag/vtdiag/internal/render/tasktext"
)

// These keep the report of an ordinary incident within one screen.
const (
	maxReportStacks   = 3
	maxStacksPerCause = 2
	maxReportInfos    = 3
	maxReportFrames   = 12
)

// WriteReport writes what "vtdiag why" prints of a dump of every task: the findings with the cause first,
// the stacks of their culprits, the largest groups of other tasks, and what was not examined.
// Control characters that came from the target are escaped.
func (d *Dump) WriteReport(w io.Writer, opts TextOptions) error {
	t := textWriter{bufio.NewWriterSize(w, writeBufferSize), printable.Style(opts.Color)}
	groups := d.Groups()
	t.ending(d)
	told := t.verdict(d)
	t.culprits(groups, told)
	t.largestWaits(unexplained(groups, told), len(told) > 0)
	t.scopePaths(d)
	t.coverage(d)
	return t.w.Flush()
}

// verdict writes the findings, and returns those that it wrote in full. Those at info are
// folded into a line, unless there are no others.
func (t textWriter) verdict(d *Dump) (told []Finding) {
	isMinor := func(f Finding) bool { return f.Severity == Info }
	told = slices.DeleteFunc(slices.Clone(d.Findings), isMinor)
	minor := slices.DeleteFunc(slices.Clone(d.Findings), func(f Finding) bool { return !isMinor(f) })
	if len(told) == 0 {
		t.line(t.style.Strong(allClear(d)+unjudgedWaiters(d)) + "\n")
		n := min(len(minor), maxReportInfos)
		told, minor = minor[:n], minor[n:]
	}
	for _, f := range told {
		t.line(f.Text(TextOptions{Color: bool(t.style)}))
	}
	// The counts of a series are what its dumps were taken for.
	if i := slices.IndexFunc(minor, func(f Finding) bool { return f.Kind == TaskGrowth }); i >= 0 && d.Series != nil {
		t.line(minor[i].headline(t.style) + "\n")
		minor = slices.Delete(minor, i, i+1)
	}
	if len(minor) > 0 {
		t.line(t.style.Strong("info:") + " " + printable.String(fold(minor)) + "\n")
	}
	return told
}

// allClear opens a report that has nothing above info. It claims no more than was examined.
func allClear(d *Dump) string {
	text := "No findings"
	if len(d.Findings) > 0 {
		text += " above info"
	}
	if d.Series != nil {
		return text + " " + d.Looks() + ", which show less than a live look."
	}
	if d.Interval == 0 {
		return text + " in this one look, which cannot tell a stuck task from a busy one."
	}
	leaks := ""
	if d.LeakSearch != nil && d.LeakSearch.Undecided == 0 {
		leaks = "leaks, "
	}
	return text + ". Looked for deadlocks, stuck locks, " + leaks + "exhausted pools, silent peers, starvation and pins."
}

// culprits writes the commonest stacks of the culprits of each finding. For a finding that blames nobody,
// it writes the commonest stack of those that wait.
func (t textWriter) culprits(groups []Group, findings []Finding) {
	type stackKey struct {
		firstTask uint64
		site      events.Frame
	}
	shown := map[stackKey]bool{}
	left := maxReportStacks
	for _, f := range findings {
		if f.Severity == Info || left == 0 {
			return
		}
		tasks, most := withIDs(groups, f.Culprits), maxStacksPerCause
		switch {
		case len(f.Culprits) > 0:
		case f.Site != "" && hasNoIDs(groups):
			tasks = atSite(groups, f.Site)
		default:
			tasks, most = waitingFor(groups, setOf(f.Objects)), 1
		}
		sets := groupByAppearance(inOrderOfID(withoutCreators(tasks)))
		for _, alike := range sets[:min(len(sets), most, left)] {
			site, _ := alike[0].Task.Site()
			if key := (stackKey{alike[0].IDs[0], site}); !shown[key] {
				shown[key] = true
				left--
				t.stackOf(alike)
			}
		}
	}
}

// withoutCreators drops the go statement of each group whose site is elsewhere, so that it keeps no equal stacks apart.
func withoutCreators(groups []Group) []Group {
	for i := range groups {
		task := &groups[i].Task
		if site, _ := task.Site(); site != task.CreatedBy {
			task.CreatedBy = events.Frame{}
		}
	}
	return groups
}

func (t textWriter) stackOf(alike []Group) {
	task := &alike[0].Task
	t.line(t.style.Strong(printable.String(listIDs(alike) + ", " + task.Activity() + ":")))
	site, _ := task.Site()
	stack := task.Stack
	if task.Wait != nil {
		stack = withoutParking(stack)
	}
	_, _ = t.w.WriteString(tasktext.Stack(abridge(stack, site), site, task.CreatedBy, t.style))
	if task.StackNote != "" {
		t.line("    (" + printable.String(task.StackNote) + ")")
	}
	t.line("")
}

// withoutParking returns a stack from its call of the runtime on. How the runtime parks a task is of no interest.
func withoutParking(stack events.Stack) events.Stack {
	caller := slices.IndexFunc(stack, func(f events.Frame) bool { return f.Kind != events.RuntimeFrame || f.Monitors > 0 })
	return stack[max(caller-1, 0):]
}

// abridge returns at most about [maxReportFrames] of a stack: the innermost, those around its site, and
// those that hold monitors. A frame that counts the others stands for each run of them.
func abridge(stack events.Stack, site events.Frame) events.Stack {
	const innermost, belowSite, aboveSite = 2, 3, 3
	if len(stack) <= maxReportFrames {
		return stack
	}
	at := max(slices.Index(stack, site), 0)
	var kept events.Stack
	for from := 0; from < len(stack); {
		to := from
		for to < len(stack) && to >= innermost && (to < at-belowSite || to > at+aboveSite) && stack[to].Monitors == 0 {
			to++
		}
		if to-from > 1 {
			kept = append(kept, events.Frame{Function: "… " + printable.Count(to-from, "frame")})
			from = to
		} else {
			kept = append(kept, stack[from])
			from++
		}
	}
	return kept
}

func setOf[T comparable](items []T) map[T]bool {
	set := make(map[T]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}

// split returns the tasks that have one of ids, and the others.
func split(groups []Group, ids []uint64) (with, without []Group) {
	if len(ids) == 0 {
		return nil, groups
	}
	set := setOf(ids)
	for i := range groups {
		passed, others := groups[i].Split(func(id uint64) bool { return set[id] })
		if len(passed.IDs) > 0 {
			with = append(with, passed)
		}
		if len(others.IDs) > 0 {
			without = append(without, others)
		}
	}
	return with, without
}

func withIDs(groups []Group, ids []uint64) []Group {
	with, _ := split(groups, ids)
	return with
}

func waitsFor(g *Group, objects map[string]bool) bool {
	return g.Task.Wait != nil && objects[g.Task.Wait.Object]
}

func waitingFor(groups []Group, objects map[string]bool) []Group {
	return slices.DeleteFunc(slices.Clone(groups), func(g Group) bool { return !waitsFor(&g, objects) })
}

func atSite(groups []Group, function string) []Group {
	return slices.DeleteFunc(slices.Clone(groups), func(g Group) bool {
		site, _ := g.Task.Site()
		return site.Function != function
	})
}

// unexplained returns the tasks that none of findings blames or counts as a waiter.
func unexplained(groups []Group, findings []Finding) []Group {
	var culprits []uint64
	var objects []string
	leakSites := map[string]bool{} // Such a finding does not list all of a vast number of tasks.
	for _, f := range findings {
		culprits, objects = append(culprits, f.Culprits...), append(objects, f.Objects...)
		leakSites[f.Site] = leakSites[f.Site] || f.Kind == TaskLeak
	}
	groups = slices.DeleteFunc(slices.Clone(groups), func(g Group) bool {
		site, _ := g.Task.Site()
		return g.Task.HasLeaked() && leakSites[site.Function]
	})
	_, others := split(groups, culprits)
	explained := setOf(objects)
	return slices.DeleteFunc(others, func(g Group) bool { return waitsFor(&g, explained) })
}

// inOrderOfID returns a group for each of the tasks with the lowest ids, and then the rest. So the tasks that a report
// names do not depend on how the dump is grouped, which differs once it has been stored.
func inOrderOfID(groups []Group) []Group {
	if hasNoIDs(groups) {
		return groups
	}
	var first, rest []Group
	for _, group := range groups {
		lowest := slices.Sorted(slices.Values(group.IDs))
		last := lowest[min(len(lowest), shownIDs)-1]
		named, others := group.Split(func(id uint64) bool { return id <= last })
		for i := range named.IDs {
			first = append(first, groupOfOne(named.At(i)))
		}
		if len(others.IDs) > 0 {
			rest = append(rest, others)
		}
	}
	slices.SortFunc(first, func(a, b Group) int { return cmp.Compare(a.IDs[0], b.IDs[0]) })
	return append(first, rest...)
}

// coverage writes what was examined, and what was not.
func (t textWriter) coverage(d *Dump) {
	groups := d.Groups()
	var counts []string
	for _, kind := range []TaskKind{"", PlatformThread, Coroutine} {
		if n := countKind(groups, kind); n > 0 {
			counts = append(counts, printable.Count(n, kind.noun()))
		}
	}
	t.process(d)
	t.line(t.style.Strong("Examined:") + " " + cmp.Or(strings.Join(counts, " and "), "no task") + ", " + d.Looks() + ".")
	t.line(t.style.Strong("Not examined:") + " " + blindSpots(d, groups))
	_, notes := splitNotes(d)
	for _, note := range notes {
		t.line("Note: " + printable.String(note))
	}
}

// unseenLeaks names the leaks that were not searched for.
func unseenLeaks(d *Dump) string {
	switch {
	case d.Process.Runtime == JVM:
		return "leaks, which in a JVM show only as task-growth under a watch"
	case d.LeakSearch == nil:
		return "leaks"
	case d.LeakSearch.Undecided > 0:
		return "whether " + printable.Count(d.LeakSearch.Undecided, "task") + " can ever wake"
	default:
		return "leaks on what is still reachable, which show as task-growth under a watch"
	}
}

// blindSpots says what the dump cannot tell, and what can.
func blindSpots(d *Dump, groups []Group) string {
	live := "; and " + unseenLeaks(d) + ". Run vtdiag why PID while the process lives."
	hasWaits := slices.ContainsFunc(groups, func(g Group) bool { return g.Task.Wait != nil })
	switch unlisted := d.Summary.Tasks - countKind(groups, ""); {
	case d.Pause != nil:
		return "any task, as none can be read during the pause."
	case d.Stopped:
		return "whether locks, pools and peers make progress, as none can while the process is stopped."
	case d.Interval > 0 && d.Series == nil:
		return "stalls of less than " + printable.Duration(d.Interval) + ", and " + unseenLeaks(d) + "."
	case unlisted > 0:
		return printable.Count(unlisted, "task") + " that the dump does not list, and so any lock or pool" + live
	case !hasWaits:
		return "what the tasks wait for and who holds it, which the dump does not say" + live
	case d.Series != nil && d.Series.Anonymous:
		return "whether any task has moved, since the dumps have no ids and only their counts were compared" + live
	case d.Series != nil:
		return "whether a task ran between the dumps, as a worker that is back at a busy lock looks as if it stood still" +
			live
	case d.FromRuntime:
		return "whether locks, pools and peers make progress, which takes two looks" + live
	default:
		return "deadlocks, and whether locks, pools and peers make progress, which take two looks" + live
	}
}
