//go:build linux

package e2e

import (
	"regexp"
	"testing"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// Each target also has a burst and two ramp-ups, which are as large and begin as early.
func TestOnlyTheSiteThatLeaksIsSaidToGrow(t *testing.T) {
	t.Parallel()
	for site, startGrowth := range map[string]func(*testing.T) *testtarget.Process{
		"main.forgottenWatchdog":   func(t *testing.T) *testtarget.Process { return start(t, "growth") },
		"Growth.forgottenWatchdog": func(t *testing.T) *testtarget.Process { return newestJDK(t).StartGrowth(t) },
	} {
		t.Run(site, func(t *testing.T) {
			t.Parallel()
			evidence := t.TempDir()
			s := serve(t, "-evidence", evidence, pid(startGrowth(t)))
			const series = `vtdiag_findings{kind="task-growth",.*site="(.*)"} 1`
			scrape := s.awaitMetric(t, series)
			for _, match := range regexp.MustCompile(series).FindAllStringSubmatch(scrape, -1) {
				wantEqual(t, "the site that grows", match[1], site)
			}

			saved, _ := awaitEvidence(t, evidence, 1)
			finding := findingOf(t, saved, dump.TaskGrowth)
			wantEqual(t, "the site in the evidence", finding.Site, site)
			wantPhrases(t, "the finding", finding.Message, " a second for ")
		})
	}
}

func TestTopShowsWaitsAndTheirFindings(t *testing.T) {
	t.Parallel()
	term := openTop(t, start(t, "hang-lock-order"))
	term.await(`^critical deadlock: 2 tasks`)
	term.press("Tab", "Tab")
	term.await(`\[Waits \d+\]`, `^> +30 +0 +█+ +mutex +main\.`)
	term.press("Enter")
	term.await(`^Wait: mutex`, `^\d\d:\d\d:\d\d +30$`)
}
