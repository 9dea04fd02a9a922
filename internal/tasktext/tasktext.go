// Package tasktext words a task, its labels and its stack, for dumps and traces alike.
package tasktext

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/printable"
)

// Task returns `18 "fetch" (#12 under #11, 1.2s old, tid 4250)`, or as much of
// that as is known. It is safe to print.
func Task(task events.Task, carrier events.Carrier) string {
	return string(AppendTask(nil, task, carrier))
}

// AppendTask appends what [Task] returns.
func AppendTask(b []byte, task events.Task, carrier events.Carrier) []byte {
	if b = strconv.AppendUint(b, task.ID, 10); task.Name != "" {
		b = append(append(append(b, ` "`...), printable.String(task.Name)...), '"')
	}
	start, separator := len(b), " ("
	fact := func(text string) { b, separator = append(append(b, separator...), text...), ", " }
	if task.Scope != 0 {
		fact("#")
		if b = strconv.AppendUint(b, task.Scope, 10); task.Parent != 0 {
			b = strconv.AppendUint(append(b, " under #"...), task.Parent, 10)
		}
	}
	if task.Age > 0 {
		fact(printable.Duration(task.Age) + " old")
	}
	if carrier.TID != 0 {
		fact("tid " + strconv.Itoa(carrier.TID))
	}
	if len(b) > start {
		b = append(b, ')')
	}
	return b
}

// Labels returns ", key=value" for each label, in order and not yet escaped.
func Labels(labels map[string]string) string {
	if len(labels) == 0 {
		return ""
	}
	var b strings.Builder
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		b.WriteString(", " + key + "=" + labels[key])
	}
	return b.String()
}

// Stack returns a stack and its creator as the text of a dump shows them:
// indented, a frame a line, with recursion folded and site marked by ">".
func Stack(stack events.Stack, site, creator events.Frame, style printable.Style) string {
	const widest = 64 // keeps one long name from pushing every location off the screen
	const createdBy = "created by "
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
