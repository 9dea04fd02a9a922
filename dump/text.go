package dump

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/render/printable"
	"github.com/vtdiag/vtdiag/internal/render/tasktext"
)

// TextOptions adjust [Dump.WriteText].
type TextOptions struct {
	// Color adds ANSI emphasis, for a terminal.
	Color bool
}

// WriteText writes d for a person to read: the findings, the threads, and then
// the tasks, with equal stacks shown once. Control characters that came from
// the target are escaped.
func (d *Dump) WriteText(w io.Writer, opts TextOptions) error {
	t := textWriter{bufio.NewWriterSize(w, writeBufferSize), printable.Style(opts.Color)}
	t.findings(d)
	t.process(d)
	t.taskCounts(d)
	t.threads(d.Summary)
	for _, note := range d.Notes {
		t.line("Note: " + printable.String(note))
	}

	if slices.ContainsFunc(d.Unmounted, func(g Group) bool { return g.Identities != nil }) {
		t.tree(d.scopeTree())
	}

	var pinned, running []Group
	for _, task := range d.Tasks {
		if task.Pin != nil {
			pinned = append(pinned, groupOfOne(task))
		} else {
			running = append(running, groupOfOne(task))
		}
	}
	for _, groups := range [][]Group{pinned, running, d.Unmounted} {
		for _, alike := range groupByAppearance(groups) {
			t.tasks(alike)
		}
	}
	t.unlisted(d)
	return t.w.Flush()
}

type textWriter struct {
	w     *bufio.Writer
	style printable.Style
}

// line writes text that is safe to print already. Flush reports any error.
func (t textWriter) line(text string) {
	_, _ = t.w.WriteString(text)
	_ = t.w.WriteByte('\n')
}

// unlisted says how to see the tasks that d leaves out.
func (t textWriter) unlisted(d *Dump) {
	switch others := d.Summary.Tasks - max(d.Summary.Mounted, len(d.Tasks)) - countKind(d.Unmounted, ""); {
	case d.Pause != nil: // No option would list them.
	case others > 0:
		t.line("\nNot mounted: " + printable.Count(others, "other task") + "; -all lists them.")
	case d.Summary.Tasks == 0 && d.Summary.Threads > 0 && d.Unmounted == nil:
		t.line("\nNot mounted: the runtime has not counted any; -all looks for them.")
	}
}

func (t textWriter) process(d *Dump) {
	p := d.Process
	var facts []string
	if p.PID != 0 {
		facts = append(facts, strings.TrimSpace(fmt.Sprintf("%d %s", p.PID, p.Executable)))
	}
	if p.Main != "" {
		facts = append(facts, p.Main)
	}
	facts = append(facts, tasktext.Runtime(string(p.Runtime), p.RuntimeVersion))
	if !d.Time.IsZero() {
		facts = append(facts, "at "+d.Time.Format(time.RFC3339))
	}
	t.line(t.style.Strong("Process:") + " " + printable.String(strings.Join(facts, ", ")))
}

func (t textWriter) taskCounts(d *Dump) {
	s := &d.Summary
	isKnown := func(task Task) bool { return task.State != "unknown" }
	var text string
	switch {
	case len(d.Tasks) == 0 && d.Pause != nil:
		text = "unknown, as none can be read during the pause"
	case len(d.Tasks) > 0 && !slices.ContainsFunc(d.Tasks, isKnown):
		text = printable.Number(s.Mounted) + " mounted; whether they are pinned is unknown"
	default:
		text = printable.Number(s.Mounted) + " mounted, " + printable.Number(s.Pinned) + " of them pinned"
	}
	if s.Queued != nil {
		text += "; " + printable.Number(*s.Queued) + " queued"
		if s.Parallelism > 0 {
			text += fmt.Sprintf(", at a parallelism of %d", s.Parallelism)
		}
	}
	t.line(t.style.Strong("Tasks:") + "   " + text)
}

func (t textWriter) threads(s Summary) {
	if s.Threads == 0 {
		return
	}
	states := slices.SortedFunc(maps.Keys(s.Carriers), func(a, b events.CarrierState) int {
		return cmp.Or(cmp.Compare(s.Carriers[b], s.Carriers[a]), cmp.Compare(a, b))
	})
	var counts []string
	for _, state := range states {
		if n := s.Carriers[state]; n > 0 {
			counts = append(counts, printable.Number(n)+" "+tasktext.ThreadState(state))
		}
	}
	t.line(fmt.Sprintf("%s %s: %s",
		t.style.Strong("Threads:"), printable.Number(s.Threads), printable.String(strings.Join(counts, ", "))))
	if s.Limit.Max > 0 {
		t.line(fmt.Sprintf("%s   %s of %s threads used (%s)", t.style.Strong("Limit:"),
			printable.Number(s.Limit.Used), printable.Number(s.Limit.Max), tasktext.Limit(s.Limit.Source)))
	}
}
