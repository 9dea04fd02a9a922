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
	t := textWriter{bufio.NewWriterSize(w, 64<<10), printable.Style(opts.Color)}
	t.findings(d)
	t.process(d)
	t.threads(d.Summary)
	for _, note := range d.Notes {
		t.line("Note: " + printable.String(note))
	}

	if slices.ContainsFunc(d.Unmounted, func(g Group) bool { return g.Identities != nil }) {
		t.tree(d.scopeTree())
	}

	var pinned, running []Group
	for _, task := range d.Tasks {
		if group := alone(task); task.Pin != nil {
			pinned = append(pinned, group)
		} else {
			running = append(running, group)
		}
	}
	for _, groups := range [][]Group{pinned, running, d.Unmounted} {
		for _, alike := range groupByLook(groups) {
			t.tasks(alike)
		}
	}
	if others := d.Summary.Tasks - d.listed(); others > 0 && d.Pause == nil {
		t.line("\nNot mounted: " + printable.Count(others, "other task") + "; -all lists them.")
	} else if d.Summary.Tasks == 0 && d.Process.Runtime == JVM && d.Summary.Threads > 0 && d.Unmounted == nil && d.Pause == nil {
		t.line("\nNot mounted: a JVM does not count those; -all lists them.")
	}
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

func (t textWriter) findings(d *Dump) {
	if len(d.Findings) == 0 && d.Summary.Pinned > 0 {
		t.line("No findings. One dump cannot tell how long a pin has lasted; vtdiag pins can.\n")
	} else if len(d.Findings) == 0 {
		t.line("No findings.\n")
	}
	for _, f := range d.Findings {
		t.line(f.Text(TextOptions{Color: bool(t.style)}))
	}
}

// Text returns the finding and its remedy, each on a line of its own.
func (f Finding) Text(opts TextOptions) string {
	kind := printable.Style(opts.Color).Alarm(printable.String(string(f.Kind)) + ":")
	return kind + " " + printable.String(f.Message) + "\n  Remedy: " + printable.String(f.Remedy) + "\n"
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
	if p.Runtime == JVM {
		facts = append(facts, strings.TrimSpace("Java "+p.RuntimeVersion))
	} else {
		facts = append(facts, cmp.Or(p.RuntimeVersion, "Go"))
	}
	if !d.Time.IsZero() {
		facts = append(facts, "at "+d.Time.Format(time.RFC3339))
	}
	t.line(t.style.Strong("Process:") + " " + printable.String(strings.Join(facts, ", ")))
	tasks := printable.Number(d.Summary.Mounted) + " mounted, " + printable.Number(d.Summary.Pinned) + " of them pinned"
	if len(d.Tasks) > 0 && !slices.ContainsFunc(d.Tasks, func(task Task) bool { return task.State != "unknown" }) {
		tasks = printable.Number(d.Summary.Mounted) + " mounted; whether they are pinned is unknown"
	}
	if d.Pause != nil && len(d.Tasks) == 0 {
		tasks = "unknown, as none can be read during the pause"
	}
	if queued := d.Summary.Queued; queued != nil {
		tasks += fmt.Sprintf("; %s queued, at a parallelism of %d", printable.Number(*queued), d.Summary.Parallelism)
	}
	t.line(t.style.Strong("Tasks:") + "   " + tasks)
}

var stateWords = map[events.CarrierState]string{
	events.Running:  "running",
	events.Idle:     "idle",
	events.Runtime:  "runtime",
	events.Foreign:  "started by C",
	events.Platform: "platform",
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
			counts = append(counts, printable.Number(n)+" "+cmp.Or(stateWords[state], "pinned ("+string(state)+")"))
		}
	}
	t.line(fmt.Sprintf("%s %s: %s",
		t.style.Strong("Threads:"), printable.Number(s.Threads), printable.String(strings.Join(counts, ", "))))
	if s.Limit.Max > 0 {
		t.line(fmt.Sprintf("%s   %s of %s threads used (%s)", t.style.Strong("Limit:"),
			printable.Number(s.Limit.Used), printable.Number(s.Limit.Max), limitTerms[s.Limit.Source].name))
	}
}
