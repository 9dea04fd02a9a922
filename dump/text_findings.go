package dump

import (
	"slices"
	"strings"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/render/printable"
)

// maxFolded bounds the findings that the line of those at info names.
const maxFolded = 5

// Text returns "critical kind: message", the details and the remedy, each on a line of its own.
func (f Finding) Text(opts TextOptions) string {
	lines := []string{f.headline(printable.Style(opts.Color))}
	for _, detail := range f.Details {
		lines = append(lines, printable.String(detail))
	}
	return strings.Join(append(lines, "Remedy: "+printable.String(f.Remedy)), "\n  ") + "\n"
}

func (f Finding) headline(style printable.Style) string {
	emphasize := style.Alarm
	if f.Severity == Info {
		emphasize = style.Strong
	}
	label := strings.TrimSpace(string(f.Severity) + " " + string(f.Kind) + ":")
	return emphasize(printable.String(label)) + " " + printable.String(f.Message)
}

// findings writes what is wrong, and what a dump cannot know. Silence must not pass for health:
// the tasks of a deadlock hold no thread, and so no rule of a dump looks at them.
func (t textWriter) findings(d *Dump) {
	var minor []Finding
	for _, f := range d.Findings {
		if f.Severity == Info {
			minor = append(minor, f)
		} else {
			t.line(f.Text(TextOptions{Color: bool(t.style)}))
		}
	}
	if d.Pause != nil { // Its finding says that nothing could be read.
		return
	}
	switch {
	case d.Series != nil:
		t.line("This dump was compared with earlier ones; vtdiag why shows what that found.")
	case d.Interval > 0:
		t.line("This dump is of two looks; vtdiag why shows what they found.")
	default:
		if len(minor) == len(d.Findings) {
			t.line(examined(d))
		}
		t.line(notExamined(d))
	}
	if len(minor) == 1 {
		t.line(minor[0].headline(t.style))
	} else if len(minor) > 1 {
		t.line(t.style.Strong("info:") + " " + printable.String(fold(minor)))
	}
	t.line("")
}

// examined opens a dump that has nothing above info.
func examined(d *Dump) string {
	text := "Examined the " + printable.Count(len(d.Tasks), "mounted task")
	if d.Summary.Threads > 0 {
		text += " and the use of " + printable.Count(d.Summary.Threads, "thread")
	}
	if len(d.Findings) == 0 {
		text += ". No findings among those."
	} else {
		text += ". No findings above info among those."
	}
	if slices.ContainsFunc(d.Tasks, func(task Task) bool { return task.Pin != nil && task.Pin.Age == 0 }) {
		text += " One dump cannot tell how long a pin has lasted; vtdiag pins can."
	}
	return text
}

func notExamined(d *Dump) string {
	what := "any waiting tasks"
	if waiting := max(d.Summary.Tasks-d.Summary.Mounted, countKind(d.Unmounted, "")); waiting > 0 {
		what = printable.Count(waiting, "waiting task")
	}
	if platform := d.Summary.Carriers[events.Platform]; platform > 0 {
		what += " and " + printable.Count(platform, "platform thread")
	}
	if d.Process.Runtime == JVM {
		return "Not examined: " + what + ". For deadlocks and stuck locks, run vtdiag why. " +
			"Leaks show only as task-growth under a watch."
	}
	return "Not examined: " + what + ". For deadlocks, stuck locks and leaks, run vtdiag why."
}

// fold returns findings as one line, which is not yet escaped.
func fold(findings []Finding) string {
	var items []string
	for _, f := range findings[:min(len(findings), maxFolded)] {
		item := string(f.Kind)
		if f.Site != "" {
			item += " in " + events.Frame{Function: f.Site}.String()
		}
		items = append(items, item)
	}
	if more := len(findings) - len(items); more > 0 {
		items = append(items, "and "+printable.Number(more)+" more")
	}
	return strings.Join(items, ", ") + ". This may be intended; -format json has the details."
}
