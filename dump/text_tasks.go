package dump

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/printable"
)

const (
	// Tasks with one stack can still differ in labels and blocker. Up to
	// allVariants such variants are all shown; of more, only the commonest.
	allVariants    = 10
	commonVariants = 3
	shownIDs       = 4
)

// tasks writes groups that look alike under one heading, with one stack.
func (t textWriter) tasks(alike []Group) {
	task := alike[0].Task
	heading := printable.Count(countTasks(alike), "task")
	var site events.Frame
	switch {
	case task.Pin != nil:
		site = task.Pin.Site
		heading += fmt.Sprintf(" pinned (%s) in %s", task.Pin.Reason, site)
	case task.Mounted:
		heading += " mounted, " + task.State
	default:
		heading += " not mounted, " + task.State
	}
	t.line("\n" + t.style.Strong(printable.String(heading)))

	variants := mostTasksFirst(groupBy(alike, func(g Group) string { return details(g.Task) }))
	shown := variants
	if len(variants) > allVariants {
		shown = variants[:commonVariants]
	}
	left := countTasks(alike)
	for _, variant := range shown {
		t.line("  " + printable.String(listIDs(variant)+details(variant[0].Task)))
		left -= countTasks(variant)
	}
	if left > 0 {
		t.line("  and " + printable.Number(left) + " more; -format json lists each")
	}

	_, _ = t.w.WriteString(StackText(task.Stack, site, task.CreatedBy, TextOptions{Color: bool(t.style)}))
	if task.StackNote != "" {
		t.line("    (" + printable.String(task.StackNote) + ")")
	}
}

// details returns a task's labels and blocker.
func details(task Task) string {
	if task.Pin != nil && task.Pin.BlockedOn != "" {
		return LabelText(task.Labels) + ", blocked on " + task.Pin.BlockedOn
	}
	return LabelText(task.Labels)
}

// LabelText returns ", key=value" for each label, in order and not yet escaped.
func LabelText(labels map[string]string) string {
	var b strings.Builder
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		b.WriteString(", " + key + "=" + labels[key])
	}
	return b.String()
}

// listIDs names the first few tasks of groups, with their carriers.
func listIDs(groups []Group) string {
	var ids []string
	for _, group := range groups {
		for i := range min(len(group.IDs), shownIDs-len(ids)) {
			task := group.task(i)
			ids = append(ids, TaskText(task.Event(), task.Carrier))
		}
	}
	switch n := countTasks(groups); {
	case n == 1:
		return "task " + ids[0]
	case n > len(ids):
		return "tasks " + strings.Join(ids, ", ") + " and " + printable.Number(n-len(ids)) + " more"
	default:
		return "tasks " + strings.Join(ids, ", ")
	}
}

// StackText returns a stack and its creator as the text of a dump shows them:
// indented, a frame a line, with recursion folded and site marked by ">".
func StackText(stack events.Stack, site, creator events.Frame, opts TextOptions) string {
	const widest = 64 // keeps one long name from pushing every location off the screen
	const createdBy = "created by "
	style := printable.Style(opts.Color)
	width := len(createdBy + creator.Function)
	for _, f := range stack {
		width = max(width, len(f.Function))
	}
	width = min(width, widest)

	var b strings.Builder
	write := func(prefix string, f events.Frame) {
		name := fmt.Sprintf("%-*s", width, prefix+printable.String(f.Function))
		if f == site {
			name, site = "  > "+style.Strong(name), events.Frame{}
		} else {
			name = "    " + name
		}
		if position := f.Position(); position != "" {
			name += "  " + style.Faint(printable.String(position))
		}
		b.WriteString(strings.TrimRight(name, " ") + "\n")
	}
	for len(stack) > 0 {
		repeats := 1
		for repeats < len(stack) && stack[repeats] == stack[0] {
			repeats++
		}
		write("", stack[0])
		if repeats > 1 {
			b.WriteString("      (" + printable.Number(repeats) + " times)\n")
		}
		stack = stack[repeats:]
	}
	if creator.Function != "" {
		write(createdBy, creator)
	}
	return b.String()
}
