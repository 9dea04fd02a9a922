package main

import (
	"fmt"
	"strings"
	"time"
)

// A row is one figure of vtdiag's, beside a peer's and its target.
type row struct {
	measure string
	vtdiag  string
	peer    string // empty if nothing compares
	target  string // empty if there is none
	met     bool
}

// faster is a row whose target is a time at least factor times below a peer's.
func faster(measure string, ours time.Duration, peer string, theirs time.Duration, factor float64) row {
	ratio := theirs.Seconds() / ours.Seconds()
	return row{
		measure: measure,
		vtdiag:  fmt.Sprintf("%s (%.1f× as fast)", millis(ours), ratio),
		peer:    peer + ": " + millis(theirs),
		target:  fmt.Sprintf("≥ %g× as fast", factor),
		met:     ratio >= factor,
	}
}

// within is a row whose target is a time at most factor times a baseline's.
func within(measure string, ours time.Duration, baseline string, base time.Duration, factor float64) row {
	ratio := ours.Seconds() / base.Seconds()
	return row{
		measure: measure,
		vtdiag:  fmt.Sprintf("%s (%.1f× the %s %s)", millis(ours), ratio, millis(base), baseline),
		target:  fmt.Sprintf("≤ %g×", factor),
		met:     ratio <= factor,
	}
}

// atMost is a row whose target is an absolute limit.
func atMost(measure string, value, limit float64, unit string) row {
	return row{
		measure: measure,
		vtdiag:  fmt.Sprintf("%.1f %s", value, unit),
		target:  fmt.Sprintf("≤ %g %s", limit, unit),
		met:     value <= limit,
	}
}

func millis(d time.Duration) string {
	return fmt.Sprintf("%.1f ms", float64(d)/float64(time.Millisecond))
}

// table formats rows as Markdown.
func table(rows []row) string {
	var b strings.Builder
	b.WriteString("| Measure | vtdiag | Peer | Target | Result |\n| --- | --- | --- | --- | --- |\n")
	for _, r := range rows {
		result := "MISSED"
		if r.target == "" {
			result = ""
		} else if r.met {
			result = "met"
		}
		fmt.Fprintf(&b, "| %s | %s | %s | %s | %s |\n", r.measure, r.vtdiag, r.peer, r.target, result)
	}
	return b.String()
}
