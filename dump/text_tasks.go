package dump

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/render/printable"
	"github.com/vtdiag/vtdiag/internal/render/tasktext"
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
	heading := printable.Count(countTasks(alike), task.Kind.noun())
	var site events.Frame
	switch {
	case task.Pin != nil:
		site = task.Pin.Site
		heading += fmt.Sprintf(" pinned (%s) in %s", task.Pin.Reason, tasktext.Site(site, task.Pin.Via, task.Pin.Holder))
	case task.Kind == PlatformThread: // It is never mounted on another.
		heading += ", " + task.State
	case task.Mounted:
		heading += " mounted, " + task.State
	default:
		heading += " not mounted, " + task.State
	}
	if task.Pin == nil && len(task.Stack) > 0 {
		frame, via := task.Site()
		heading += " in " + tasktext.Site(frame, via, events.Frame{})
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

	_, _ = t.w.WriteString(tasktext.Stack(task.Stack, site, task.CreatedBy, t.style))
	if task.StackNote != "" {
		t.line("    (" + printable.String(task.StackNote) + ")")
	}
	if len(task.ParentStack) > 0 {
		t.line("  The task that started it is in:")
		_, _ = t.w.WriteString(tasktext.Stack(task.ParentStack, site, events.Frame{}, t.style))
	}
}

// details returns a task's container, labels, blocker and wait.
func details(task Task) string {
	text := tasktext.Labels(task.Labels)
	if task.Container != "" {
		text = ", started in " + task.Container + text
	}
	if task.Pin != nil && task.Pin.BlockedOn != "" {
		text += ", blocked on " + task.Pin.BlockedOn
	}
	if task.Wait != nil {
		text += waitDetails(task.Wait)
	}
	return text
}

// waitDetails returns ", waiting for a mutex 0xc000012348, held by task 7", or "" if the task's state says all.
func waitDetails(wait *Wait) string {
	var text string
	if wait.Kind.IsForHeld() && wait.Object != "" {
		text = " " + wait.Object
	}
	text += wait.facts()
	if len(wait.Holders) > 0 {
		text += ", held by " + listHolders(wait.Holders)
	}
	if text == "" && wait.Peer == "" {
		return ""
	}
	return ", " + wait.String() + text
}

// facts returns the wait's detail and age, to follow what [Wait.String] returns.
func (w *Wait) facts() string {
	var text string
	if w.Detail != "" {
		text = " (" + w.Detail + ")"
	}
	if w.Age > 0 {
		text += " for about " + printable.Duration(w.Age)
	}
	return text
}

func listHolders(holders []Holder) string {
	var ids []string
	for _, holder := range holders[:min(len(holders), shownIDs)] {
		ids = append(ids, strconv.FormatUint(holder.Task, 10))
	}
	text := tasktext.List(ids, len(holders))
	if slices.ContainsFunc(holders, func(h Holder) bool { return h.Inferred }) {
		text += " (inferred)"
	}
	return text
}

// hasNoIDs reports whether tasks have neither ids nor names, as those of a profile.
func hasNoIDs(groups []Group) bool {
	isKnown := func(g Group) bool { return len(g.IDs) > 0 && (g.IDs[0] != 0 || g.At(0).Name != "") }
	return !slices.ContainsFunc(groups, isKnown)
}

// listIDs names the first few tasks of groups, with their carriers. It only counts those that have no ids.
func listIDs(groups []Group) string {
	if hasNoIDs(groups) {
		return printable.Count(countTasks(groups), "task")
	}
	var ids []string
	for _, group := range groups {
		for i := range min(len(group.IDs), shownIDs-len(ids)) {
			task := group.At(i)
			ids = append(ids, tasktext.Task(task.Event(), task.Carrier))
		}
	}
	return tasktext.List(ids, countTasks(groups))
}
