package diagnose

import (
	"cmp"
	"maps"
	"slices"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/render/printable"
	"github.com/vtdiag/vtdiag/internal/render/tasktext"
)

// taskLeak reports the tasks whose waits can never end, by the line that waits and the line that started them.
var taskLeak = rule{kind: dump.TaskLeak, find: findTaskLeaks}

const (
	// warningLeaks is the number of tasks from which a leak is more than info. Many a healthy program
	// abandons a helper or two, and loses nothing by that.
	warningLeaks = 10
	// maxLeakCulprits keeps the findings of a million leaked tasks within what can be read back.
	maxLeakCulprits = 100_000
)

// A leakPlace is what the tasks of one finding have in common.
type leakPlace struct {
	site, creator events.Frame
	via           string
	kind          dump.WaitKind
	certainty     dump.Certainty
}

// A leak is the tasks that have leaked at one place.
type leak struct {
	leakPlace
	ids        []uint64
	stackBytes uint64
	// detail is that of their waits, if all have the same.
	detail string
}

func findTaskLeaks(p *pass) []dump.Finding {
	leaks := p.leaks()
	var findings []dump.Finding
	for _, l := range leaks[:min(len(leaks), maxSitesReported)] {
		findings = append(findings, l.finding())
	}
	if len(leaks) > maxSitesReported {
		findings = append(findings, lesserLeaks(leaks[maxSitesReported:]))
	}
	return findings
}

// leaks returns those that are not part of a deadlock or a stuck lock, the largest first.
func (p *pass) leaks() []*leak {
	if p.LeakSearch == nil {
		return nil
	}
	culprits, locks := map[uint64]bool{}, map[string]bool{}
	for _, in := range slices.Concat(p.reported(dump.Deadlock), p.reported(dump.StuckLock)) {
		if in.isDeadlocked() || in.endlessness() != "" {
			maps.Copy(locks, in.objects())
			for _, id := range in.culprits {
				culprits[id] = true
			}
		}
	}
	byPlace := map[leakPlace]*leak{}
	for _, group := range p.Groups() {
		task := &group.Task
		if !task.HasLeaked() || isMeantForEver(task) || locks[task.Wait.Object] {
			continue
		}
		_, group = group.Split(func(id uint64) bool { return culprits[id] })
		if len(group.IDs) == 0 {
			continue
		}
		place := leakPlace{creator: task.CreatedBy, kind: task.Wait.Kind, certainty: task.Wait.Leak.Certainty}
		place.site, place.via = task.Site()
		if byPlace[place] == nil {
			byPlace[place] = &leak{leakPlace: place, detail: task.Wait.Detail}
		}
		byPlace[place].add(&group)
	}
	for _, l := range byPlace {
		slices.Sort(l.ids)
	}
	return slices.SortedFunc(maps.Values(byPlace), func(a, b *leak) int {
		return cmp.Or(cmp.Compare(len(b.ids), len(a.ids)), cmp.Compare(a.ids[0], b.ids[0]))
	})
}

func (l *leak) add(group *dump.Group) {
	l.ids = append(l.ids, group.IDs...)
	l.stackBytes += uint64(len(group.IDs)) * uint64(max(group.Task.Wait.Leak.StackBytes, 0))
	if l.detail != group.Task.Wait.Detail {
		l.detail = ""
	}
}

func (l *leak) finding() dump.Finding {
	n := len(l.ids)
	waits := agree(n, "it is ", "they are ") + (&dump.Wait{Kind: l.kind}).String()
	if l.detail != "" {
		waits += ": " + l.detail
	}
	details := []string{waits}
	if l.creator.Function != "" {
		details = append(details, agree(n, "it was", "they were")+" started in "+l.creator.String())
	}
	return dump.Finding{
		Severity: leakSeverity(n),
		Message: haveLeaked(n, l.certainty) + " in " + l.place() + withStack(l.stackBytes) +
			". Nothing that can still run " + agree(n, "can wake it.", "can wake them."),
		Details: append(details, caveat(l.certainty)...), Remedy: leakRemedy(l.kind),
		Site: l.site.Function, Culprits: l.ids[:min(n, maxLeakCulprits)],
	}
}

func (l *leak) place() string { return tasktext.Site(l.site, l.via, events.Frame{}) }

// lesserLeaks returns one finding for the leaks that do not get their own, with a line for each.
func lesserLeaks(leaks []*leak) dump.Finding {
	const maxLines = 50
	f := dump.Finding{
		Severity: leakSeverity(len(leaks[0].ids)),
		Remedy:   "Give each of these waits a way to end, such as a context that is cancelled.",
	}
	certainty, stackBytes := dump.Proven, uint64(0)
	for i, l := range leaks {
		f.Culprits, stackBytes = append(f.Culprits, l.ids...), stackBytes+l.stackBytes
		if l.certainty == dump.Probable {
			certainty = dump.Probable
		}
		if i < maxLines {
			line := printable.Number(len(l.ids)) + " in " + l.place()
			if l.creator.Function != "" {
				line += ", started in " + l.creator.String()
			}
			f.Details = append(f.Details, line)
		}
	}
	if len(leaks) > maxLines {
		f.Details = append(f.Details, "and "+printable.Count(len(leaks)-maxLines, "more place"))
	}
	f.Message = haveLeaked(len(f.Culprits), certainty) + " in " + printable.Count(len(leaks), "other place") +
		withStack(stackBytes) + "."
	slices.Sort(f.Culprits)
	f.Culprits = f.Culprits[:min(len(f.Culprits), maxLeakCulprits)]
	return f
}

// withStack returns ", with 8 KiB of stack", or "" if that is unknown, as in a file of Go's.
func withStack(bytes uint64) string {
	if bytes == 0 {
		return ""
	}
	return ", with " + printable.Bytes(bytes) + " of stack"
}

func leakSeverity(tasks int) dump.Severity {
	if tasks < warningLeaks {
		return dump.Info
	}
	return dump.Warning
}

// haveLeaked returns "1 task has leaked" or "5 tasks have probably leaked".
func haveLeaked(n int, certainty dump.Certainty) string {
	return printable.Count(n, "task") + agree(n, " has ", " have ") + probably(certainty) + "leaked"
}

// probably returns that word and a space, unless the process stood still while its heap was read.
func probably(certainty dump.Certainty) string {
	if certainty == dump.Proven || certainty == dump.Inferred {
		return ""
	}
	return "probably "
}

// caveat returns a line on what keeps a leak from being proven, or none.
func caveat(certainty dump.Certainty) []string {
	switch certainty {
	case dump.Proven:
		return nil
	case dump.Inferred:
		return []string{"(Only a task behind a lock that is never released could. That lock's holder is inferred.)"}
	default:
		return []string{"(The process ran while its heap was read, so this is no proof.)"}
	}
}

func leakRemedy(kind dump.WaitKind) string {
	switch kind {
	case dump.WaitSend:
		return "The receiver has gone. Give the channel room for every send, or select on a context that is cancelled."
	case dump.WaitReceive:
		return "The sender has gone. Close the channel on every path, or select on a context that is cancelled."
	case dump.WaitSelect:
		return "Look for a path that neither cancels the context nor closes a channel, such as a missing Close or Stop."
	case dump.WaitGroup:
		return "Call Done on every path, or start the tasks with WaitGroup.Go. If those have leaked too, mend that first."
	case dump.WaitCondition:
		return "Broadcast when the condition can no longer come true, as on closing, and let the waiter check for that."
	case dump.WaitOther:
		return "Give the wait a way to end, such as a context that is cancelled."
	default:
		return "Release it on every path, as with defer."
	}
}

// endlessness says how sure it is that the lock at the root of a cause is never released, or is empty.
func (c *cause) endlessness() dump.Certainty {
	if c.knot > 0 {
		return ""
	}
	var certainty dump.Certainty
	for _, group := range c.queues[0].waiters {
		// The waiters for one lock share their fate, but one that has only just come was no suspect.
		certainty = max(certainty, group.Task.Wait.Leak.Certainty)
	}
	return certainty
}

// holderInCycle returns a root that waits on a channel or the like which only the tasks behind it reach, or nil.
func (c *cause) holderInCycle() *holder {
	if c.knot > 0 {
		return nil
	}
	roots := c.roots()
	i := slices.IndexFunc(roots, func(h holder) bool {
		return h.task != nil && h.task.HasLeaked() && h.task.Wait.Leak.InCycle
	})
	if i < 0 {
		return nil
	}
	return &roots[i]
}
