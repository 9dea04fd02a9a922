package tracer

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/render/printable"
	"github.com/vtdiag/vtdiag/internal/watch"
	"github.com/vtdiag/vtdiag/internal/watch/sites"
)

// notableGaps is how much time the gaps of a watch must add up to for its summary to give them.
const notableGaps = 250 * time.Millisecond

// A summary is what a trace ends with.
type summary struct {
	ranked   []sites.Site
	brief    watch.BriefPins
	coverage watch.Coverage
	// lostEvents counts those that the output was too slow for.
	lostEvents int
}

// isWhole reports whether the trace would have shown a pin, so that it may say that there was none.
func (s summary) isWhole() bool {
	c := s.coverage
	return c.Programs > 0 && c.Misses == 0 && c.Gaps.Total < notableGaps && s.lostEvents == 0
}

// coverageText says what was watched and what was not. It is empty for one process that was watched throughout.
func (s summary) coverageText() string {
	c := s.coverage
	var parts []string
	switch {
	case c.Programs == 0:
		parts = append(parts, "no Go program or JVM was watched")
	case c.IsFamily:
		parts = append(parts, "watched "+printable.Count(c.Programs, "program"))
	}
	if c.Misses > 0 {
		parts = append(parts, printable.Count(c.Misses, "read")+" failed")
	}
	if c.Gaps.Total >= notableGaps {
		parts = append(parts, fmt.Sprint("the watch had ", c.Gaps, ", when vtdiag was stopped or starved of CPU"))
	}
	return strings.Join(parts, "; ")
}

// foldedFindings has the distinct sites of each kind of finding.
type foldedFindings map[dump.FindingKind]map[string]bool

func (f *foldedFindings) add(finding dump.Finding) {
	if *f == nil {
		*f = foldedFindings{}
	}
	if (*f)[finding.Kind] == nil {
		(*f)[finding.Kind] = map[string]bool{}
	}
	if named := (*f)[finding.Kind]; finding.Site != "" && len(named) < sites.DefaultMax {
		named[finding.Site] = true
	}
}

// String returns, for example, "info, which may be intended: foreign-threads; long-pin in main.a, main.b".
func (f foldedFindings) String() string {
	const namedSites = 3
	var parts []string
	for _, kind := range slices.Sorted(maps.Keys(f)) {
		text, names := string(kind), slices.Sorted(maps.Keys(f[kind]))
		if len(names) > 0 {
			text += " in " + strings.Join(names[:min(len(names), namedSites)], ", ")
		}
		if more := len(names) - namedSites; more > 0 {
			text += " and " + printable.Count(more, "more site")
		}
		parts = append(parts, text)
	}
	return "info, which may be intended: " + strings.Join(parts, "; ")
}
