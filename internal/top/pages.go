package top

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/render/printable"
	"github.com/vtdiag/vtdiag/internal/render/tasktext"
	"github.com/vtdiag/vtdiag/internal/watch/sites"
)

// A page lays out a text for a width.
type page func(width int, style printable.Style) []string

func taskPage(task *dump.Task) page {
	return func(width int, style printable.Style) []string {
		var text strings.Builder
		fact := func(name, value string) {
			if value != "" {
				text.WriteString(style.Strong(name+":") + " " + printable.String(value) + "\n")
			}
		}
		fact("Task", tasktext.Task(task.Event(), task.Carrier)+tasktext.Labels(task.Labels))
		frame, via := siteOf(task)
		fact("State", task.State)
		fact("Started in", task.Container)
		if task.Pin != nil {
			fact("Blocked on", task.Pin.BlockedOn)
		}
		if pin := task.Pin; pin != nil && pin.Age > 0 {
			fact("Pinned", fmt.Sprintf("%s, for %s", pin.Reason, printable.Age(pin.Age, pin.AtLeast)))
			fact("Remedy", cmp.Or(pin.Remedy, pin.Reason.Remedy()))
		}
		fact("Site", strings.TrimSpace(frame.Function+" "+frame.Position()))
		fact("Via", via)
		if task.Pin != nil && task.Pin.Holder != frame {
			fact("Monitor", strings.TrimSpace(task.Pin.Holder.Function+" "+task.Pin.Holder.Position()))
		}
		fact("Note", task.StackNote)
		stack := stackLines(task.Stack, frame, task.CreatedBy, width, style)
		return slices.Concat(wrap(text.String()+"\n", width), stack)
	}
}

// stackLines lays out a stack. To keep each frame on one line it drops the files' folders, and then the alignment.
func stackLines(stack events.Stack, site, creator events.Frame, width int, style printable.Style) []string {
	if len(stack) == 0 {
		return []string{"    No stack is known."}
	}
	fits := func(text string) bool {
		isTooWide := func(line string) bool { return widthOf(line) > width }
		return !slices.ContainsFunc(strings.Split(text, "\n"), isTooWide)
	}
	text := tasktext.Stack(stack, site, creator, style)
	if !fits(text) {
		short := make(events.Stack, len(stack))
		for i, f := range stack {
			short[i] = withoutFolder(f)
		}
		text = tasktext.Stack(short, withoutFolder(site), withoutFolder(creator), style)
	}
	if !fits(text) {
		text = withoutPadding(text)
	}
	return wrap(text, width)
}

func withoutFolder(f events.Frame) events.Frame {
	_, f.File = path.Split(f.File)
	return f
}

// withoutPadding removes the spaces that align what follows each function's name.
func withoutPadding(text string) string {
	return regexp.MustCompile(`(\S) {3,}`).ReplaceAllString(text, "$1"+gap)
}

func sitePage(s *sites.Site, now time.Time) page {
	return func(width int, style printable.Style) []string {
		place := tasktext.Site(s.Frame, s.Via, s.Holder)
		lines := wrap(fmt.Sprintf("%s in %s, %s ongoing; %s in all, the longest %s.\n\n",
			style.Strong(printable.Count(s.Pins, "pin")), printable.String(place),
			printable.Number(s.Ongoing), printable.Duration(s.Total), printable.Duration(s.Longest)), width)
		task := sites.TaskOf(s.Latest, now)
		return slices.Concat(lines, []string{"The last one reported:"}, taskPage(&task)(width, style))
	}
}

func findingsPage(s *snapshot) page {
	return func(width int, style printable.Style) []string {
		return wrap(strings.Join(findingTexts(s, style), "\n"), width)
	}
}

// findingTexts returns the lines of each finding and note.
func findingTexts(s *snapshot, style printable.Style) (texts []string) {
	if len(s.findings) == 0 && s.gauges != nil {
		texts = append(texts, "No findings.\n")
	}
	for _, f := range s.findings {
		texts = append(texts, f.Text(dump.TextOptions{Color: bool(style)}))
	}
	for _, note := range s.notes {
		texts = append(texts, "Note: "+printable.String(note)+"\n")
	}
	return texts
}
