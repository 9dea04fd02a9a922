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
			sites[string(s.State)+"\t"+printable.String(events.Frame{Function: s.Site.Function}.String())] += s.Time
		}
	}

	var b strings.Builder
	fmt.Fprintf(&b, "%s of carrier time in %s.\n", printable.Duration(total), printable.Duration(p.Duration))
	list := func(heading string, times map[string]time.Duration) {
		table := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "\n  TIME\tSHARE\tTHREADS\t"+heading)
		names := slices.SortedFunc(maps.Keys(times), func(a, b string) int { return cmp.Or(cmp.Compare(times[b], times[a]), cmp.Compare(a, b)) })
		for _, name := range names[:min(len(names), summarySites)] {
			if d := times[name]; d >= time.Millisecond {
				fmt.Fprintf(table, "  %s\t%.1f%%\t%.2f\t%s\n", printable.Duration(d), 100*d.Seconds()/total.Seconds(), d.Seconds()/p.Duration.Seconds(), name)
			}
		}
		_ = table.Flush() // into memory
	}
	if list("STATE", states); len(sites) > 0 {
		list("STATE\tSITE", sites)
	}
	b.WriteString("\n")
	for _, note := range p.Notes {
		b.WriteString(printable.String(note) + "\n")
	}
	return b.String()
}
