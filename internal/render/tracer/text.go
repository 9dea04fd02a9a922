package tracer

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/render/printable"
	"github.com/vtdiag/vtdiag/internal/render/tasktext"
	"github.com/vtdiag/vtdiag/internal/watch"
	"github.com/vtdiag/vtdiag/internal/watch/sites"
)

const (
	// prefix sets the trace apart from a program's own output.
	prefix       = "vtdiag: "
	summarySites = 20
	briefSites   = 5
)

// A textPrinter writes each report in one call, so that others' lines do not split it.
type textPrinter struct {
	w    io.Writer
	full bool
	text dump.TextOptions
}

func newTextPrinter(w io.Writer, opts Options) textPrinter {
	return textPrinter{w, opts.Full, dump.TextOptions{Color: opts.Color}}
}

func (p textPrinter) write(text string) error {
	_, err := io.WriteString(p.w, prefix+text)
	return err
}

func (p textPrinter) event(e events.Event, first bool) error {
	if !first {
		return nil
	}
	return p.write(string(AppendText(nil, &e, p.full, printable.Style(p.text.Color))))
}

func (p textPrinter) finding(process dump.Process, f dump.Finding) error {
	f.Message += fmt.Sprintf(" [pid %d]", process.PID)
	return p.write(f.Text(p.text))
}

func (p textPrinter) note(text string) error { return p.write(printable.String(text) + "\n") }

func (p textPrinter) summary(s summary) error {
	if err := p.coverage(s); err != nil {
		return err
	}
	threshold := printable.Duration(s.brief.Threshold)
	hasPins, hasBriefPins := len(s.ranked) > 0, len(s.brief.Sites) > 0
	switch {
	case hasPins && hasBriefPins:
		return p.write(SitesText(s.ranked) + prefix + "pins under " + threshold + " also " + briefText(s.brief))
	case hasPins:
		return p.write(SitesText(s.ranked))
	case hasBriefPins && s.isWhole():
		return p.write("no pin lasted " + threshold + ", but shorter ones " + briefText(s.brief))
	case hasBriefPins:
		return p.write("pins under " + threshold + " " + briefText(s.brief))
	case s.isWhole():
		return p.write(SitesText(nil))
	case s.coverage.Programs > 0:
		return p.write("no pin was seen, but some may have been missed\n")
	default:
		return nil
	}
}

// coverage writes the line about what was and was not watched, if there is one.
func (p textPrinter) coverage(s summary) error {
	if text := s.coverageText(); text != "" {
		return p.note(text)
	}
	return nil
}

// briefText ends a sentence about brief pins, and adds a table of their sites.
func briefText(brief watch.BriefPins) string {
	var b strings.Builder
	fmt.Fprintf(&b, "took %s of the carriers' time [pid %d]:\n",
		printable.Percent(brief.Share(brief.Time)), brief.PID)
	table := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "  TIME\tSHARE\tREASON\tSITE")
	var remedies remedyList
	for _, site := range brief.Sites[:min(len(brief.Sites), briefSites)] {
		p := &site.Pin
		fmt.Fprintf(table, "  %s\t%s\t%s\t%s\n",
			printable.Duration(site.Time), printable.Percent(brief.Share(site.Time)),
			printable.String(string(p.Reason)), printable.String(tasktext.Site(p.Site, p.Via, p.Holder)))
		remedies.add(p.Reason, cmp.Or(p.Remedy, p.Reason.Remedy()))
	}
	_ = table.Flush() // A write to memory cannot fail.
	return b.String() + strings.Join(remedies, "")
}

// SitesText returns a table of the sites with the most pinned time, and their remedies.
func SitesText(ranked []sites.Site) string {
	if len(ranked) == 0 {
		return "no pins\n"
	}
	var b strings.Builder
	fmt.Fprintf(&b, "%s at %s, by pinned time:\n",
		printable.Count(countPins(ranked), "pin"), printable.Count(len(ranked), "site"))
	table := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "  TIME\tPINS\tONGOING\tLONGEST\tREASON\tSITE")
	var remedies remedyList
	for _, site := range ranked[:min(len(ranked), summarySites)] {
		fmt.Fprintf(table, "  %s\t%s\t%s\t%s\t%s\t%s\n", printable.Duration(site.Total), printable.Number(site.Pins),
			printable.Number(site.Ongoing), printable.Duration(site.Longest),
			printable.String(string(site.Reason)), printable.String(tasktext.Site(site.Frame, site.Via, site.Holder)))
		remedies.add(site.Reason, site.Remedy)
	}
	_ = table.Flush() // A write to memory cannot fail.
	if more := len(ranked) - summarySites; more > 0 {
		fmt.Fprintf(&b, "  and %s\n", printable.Count(more, "more site"))
	}
	return b.String() + strings.Join(remedies, "")
}

// A remedyList has a line for each distinct remedy.
type remedyList []string

func (l *remedyList) add(reason events.Reason, remedy string) {
	line := printable.String(fmt.Sprintf("  Remedy for %s: %s", reason, remedy)) + "\n"
	if remedy != "" && !slices.Contains(*l, line) {
		*l = append(*l, line)
	}
}

// A jsonPrinter writes every event as a line, and findings and notes as text to another writer.
type jsonPrinter struct {
	textPrinter
	events  io.Writer
	encoder *JSONEncoder
}

func (p jsonPrinter) event(e events.Event, _ bool) error {
	_, err := p.events.Write(p.encoder.Append(nil, &e))
	return err
}

func (p jsonPrinter) summary(s summary) error { return p.coverage(s) }

func countPins(ranked []sites.Site) (pins int) {
	for _, site := range ranked {
		pins += site.Pins
	}
	return pins
}
