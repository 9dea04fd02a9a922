package tracer

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/printable"
)

const (
	// prefix sets the trace apart from a program's own output.
	prefix       = "vtdiag: "
	summarySites = 20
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

func (p textPrinter) summary(ranked Ranking) error { return p.write(ranked.Text()) }

// Text returns a table of the sites with the most pinned time, and a remedy for each reason.
func (ranked Ranking) Text() string {
	if len(ranked) == 0 {
		return "no pins\n"
	}
	var b strings.Builder
	fmt.Fprintf(&b, "%s at %s, by pinned time:\n", printable.Count(countPins(ranked), "pin"), printable.Count(len(ranked), "site"))
	table := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "  TIME\tPINS\tONGOING\tLONGEST\tREASON\tSITE")
	var reasons []events.Reason
	for _, site := range ranked[:min(len(ranked), summarySites)] {
		fmt.Fprintf(table, "  %s\t%s\t%s\t%s\t%s\t%s\n", printable.Duration(site.Total), printable.Number(site.Pins),
			printable.Number(site.Ongoing), printable.Duration(site.Longest),
			printable.String(string(site.Reason)), printable.String(site.Frame.String()))
		if !slices.Contains(reasons, site.Reason) {
			reasons = append(reasons, site.Reason)
		}
	}
	_ = table.Flush() // into memory
	if more := len(ranked) - summarySites; more > 0 {
		fmt.Fprintf(&b, "  and %s\n", printable.Count(more, "more site"))
	}
	for _, reason := range reasons {
		if remedy := reason.Remedy(); remedy != "" {
			fmt.Fprintf(&b, "  Remedy for %s: %s\n", reason, remedy)
		}
	}
	return b.String()
}

// A jsonPrinter writes every event as a line, and what is no event as text elsewhere.
type jsonPrinter struct {
	textPrinter
	events  io.Writer
	encoder *JSONEncoder
}

func (p jsonPrinter) event(e events.Event, _ bool) error {
	_, err := p.events.Write(p.encoder.Append(nil, &e))
	return err
}

func (jsonPrinter) summary(Ranking) error { return nil }
