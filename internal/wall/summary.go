package wall

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/render/printable"
	"github.com/vtdiag/vtdiag/internal/render/tasktext"
)

const summarySites = 10

// Summary returns the time by state, the sites with the most, and the notes.
func (p *Profile) Summary() string {
	var total time.Duration
	states, sites := map[string]time.Duration{}, map[string]time.Duration{}
	for _, s := range p.Samples {
		total += s.Time
		states[string(s.State)] += s.Time
		if s.Site.Function != "" {
			function := printable.String(tasktext.Site(events.Frame{Function: s.Site.Function}, s.Via, events.Frame{}))
			sites[string(s.State)+"\t"+function] += s.Time
		}
	}

	var b strings.Builder
	fmt.Fprintf(&b, "%s of carrier time in %s.\n", printable.Duration(total), printable.Duration(p.Duration))
	p.writeTimes(&b, "STATE", states, total)
	if len(sites) > 0 {
		p.writeTimes(&b, "STATE\tSITE", sites, total)
	}
	b.WriteString("\n")
	for _, note := range p.Notes {
		b.WriteString(printable.String(note) + "\n")
	}
	return b.String()
}

// writeTimes writes a table of the largest times, each with its share of total.
func (p *Profile) writeTimes(b *strings.Builder, heading string, times map[string]time.Duration, total time.Duration) {
	names := slices.SortedFunc(maps.Keys(times), func(a, b string) int {
		return cmp.Or(cmp.Compare(times[b], times[a]), cmp.Compare(a, b))
	})
	table := tabwriter.NewWriter(b, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\n  TIME\tSHARE\tTHREADS\t"+heading)
	for _, name := range names[:min(len(names), summarySites)] {
		if d := times[name]; d >= time.Millisecond {
			percent := 100 * d.Seconds() / total.Seconds()
			threads := d.Seconds() / p.Duration.Seconds()
			fmt.Fprintf(table, "  %s\t%.1f%%\t%.2f\t%s\n", printable.Duration(d), percent, threads, name)
		}
	}
	_ = table.Flush() // A write to memory cannot fail.
}
