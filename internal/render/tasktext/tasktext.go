// Package tasktext words a task, its labels and its stack, for dumps and traces alike.
package tasktext

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/render/printable"
)

// Task returns `18 "fetch" (#12 under #11, 1.2s old, tid 4250)`, or as much of
// that as is known. It is safe to print.
func Task(task events.Task, carrier events.Carrier) string {
	return string(AppendTask(nil, task, carrier))
}

// AppendTask appends what [Task] returns.
func AppendTask(b []byte, task events.Task, carrier events.Carrier) []byte {
	b = strconv.AppendUint(b, task.ID, 10)
	if task.Name != "" {
		b = append(append(append(b, ` "`...), printable.String(task.Name)...), '"')
	}
	start, separator := len(b), " ("
	fact := func(text string) {
		b = append(append(b, separator...), text...)
		separator = ", "
	}
	if task.Scope != 0 {
		fact("#")
		b = strconv.AppendUint(b, task.Scope, 10)
		if task.Parent != 0 {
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

// List returns "task 7" or "tasks 7, 8 and 98 more", given the first few of n tasks.
func List(first []string, n int) string {
	switch {
	case n == 1:
		return "task " + first[0]
	case n > len(first):
		return "tasks " + strings.Join(first, ", ") + " and " + printable.Number(n-len(first)) + " more"
	default:
		return "tasks " + strings.Join(first, ", ")
	}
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

// Site returns "main.refund (pay.go:12) via driver.Exec": a site, the library's function that it calls if there
// is one, and the holder of its monitor if that is another frame. It is not yet escaped.
func Site(site events.Frame, via string, holder events.Frame) string {
	text := site.String()
	if via != "" {
		text += " via " + events.Frame{Function: via}.String()
	}
	if holder.Function != "" && (holder.Function != site.Function || holder.Line != site.Line) {
		text += ", synchronized in " + holder.String()
	}
	return text
}

// Command returns a command line, not yet escaped. A JVM's main class or jar
// comes first, in brackets, since it may follow more options than fit a screen.
func Command(main string, args []string) string {
	if main == "" {
		return strings.Join(args, " ")
	}
	return "[" + main + "] " + strings.Join(args, " ")
}

// maxNameWidth keeps one long name from pushing every position off the screen.
const maxNameWidth = 72

var padding = strings.Repeat(" ", maxNameWidth+2)

// Stack returns a stack and its creator as the text of a dump shows them:
// indented, a frame a line, with recursion folded, site marked by ">", and a
// count after each frame that holds monitors.
func Stack(stack events.Stack, site, creator events.Frame, style printable.Style) string {
	const createdBy = "created by "
	width := len(createdBy + creator.Function)
	for _, f := range stack {
		width = max(width, len(f.Function))
	}
	width = min(width, maxNameWidth)

	var b []byte
	write := func(prefix string, f events.Frame) {
		name, position := prefix+printable.String(f.Function), f.Position()
		if f == site {
			b = append(append(b, "  > "...), style.Strong(name)...)
			site = events.Frame{} // Only its innermost call is marked.
		} else {
			b = append(append(b, "    "...), name...)
		}
		if position != "" {
			b = append(b, padding[:2+max(width-utf8.RuneCountInString(name), 0)]...)
			b = append(b, style.Faint(printable.String(position))...)
		}
		if f.Monitors > 0 {
			b = append(append(b, ' '), style.Strong("<== monitors:"+strconv.Itoa(f.Monitors))...)
		}
		b = append(b, '\n')
	}
	for len(stack) > 0 {
		period, repeats := recursion(stack)
		for _, f := range stack[:period] {
			write("", f)
		}
		if repeats > 1 && period > 1 {
			b = fmt.Appendf(b, "      (these %d calls %s times)\n", period, printable.Number(repeats))
		} else if repeats > 1 {
			b = fmt.Appendf(b, "      (%s times)\n", printable.Number(repeats))
		}
		stack = stack[period*repeats:]
	}
	if creator.Function != "" {
		write(createdBy, creator)
	}
	return string(b)
}

// recursion returns how many frames at the top of stack repeat, and how often. It is 1 and 1 if none do.
func recursion(stack events.Stack) (period, repeats int) {
	const longestCycle = 8
	for period = 1; period <= longestCycle; period++ {
		end := period
		for end < len(stack) && stack[end] == stack[end-period] {
			end++
		}
		repeats = end / period
		if repeats > 1 {
			return period, repeats
		}
	}
	return 1, 1
}
