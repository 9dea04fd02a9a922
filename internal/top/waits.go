package top

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/render/printable"
)

// maxCensuses is how many a trend shows. Each takes one cell.
const maxCensuses = 16

// censuses are the latest counts of every task, the oldest first.
type censuses []*events.CensusStats

// with returns the censuses up to newest, which may be nil or known already.
// It leaves the old ones as they are, since a paused view may still show them.
func (cs censuses) with(newest *events.CensusStats) censuses {
	if newest == nil || len(cs) > 0 && cs.newest().Time.Equal(newest.Time) {
		return cs
	}
	return slices.Concat(cs[max(len(cs)-maxCensuses+1, 0):], censuses{newest})
}

func (cs censuses) newest() *events.CensusStats { return cs[len(cs)-1] }

// A waitKey names a row of the table of waits.
type waitKey struct{ kind, site string }

// counts returns, for each wait that any of the censuses has, its tasks in each of them.
func (cs censuses) counts() map[waitKey][]int {
	counts := map[waitKey][]int{}
	for i, census := range cs {
		for _, wait := range census.Waits {
			key := waitKey{wait.Kind, wait.Site}
			if counts[key] == nil {
				counts[key] = make([]int, len(cs))
			}
			counts[key][i] += wait.Tasks
		}
	}
	return counts
}

func newWaitTable() table {
	return table{columns: []column{
		{title: "TASKS", numeric: true, descending: true},
		{title: "CHANGE", numeric: true, descending: true, minScreen: 50},
		{title: "TREND", minScreen: 70},
		{title: "WAIT"},
		{title: "SITE", share: 1},
	}}
}

// waitRows has a row for each wait. One that has no tasks left stays for as long as its trend shows any.
func waitRows(cs censuses) (rows []row) {
	for key, counts := range cs.counts() {
		now := counts[len(counts)-1]
		rows = append(rows, row{
			key: key.kind + " " + key.site, searchText: key.site,
			cells: []cell{
				countCell(now), changeCell(now - counts[0]), {text: sparkline(counts)},
				textCell(key.kind), textCell(events.Frame{Function: key.site}.String()),
			},
			open: func() page { return waitPage(key, counts, cs) },
		})
	}
	return rows
}

func changeCell(change int) cell {
	switch {
	case change > 0:
		return cell{"+" + printable.Number(change), int64(change)}
	case change < 0:
		return cell{"-" + printable.Number(-change), int64(change)}
	default:
		return cell{text: "0"}
	}
}

// sparkline draws counts on a scale from zero to the highest of them, so that noise on a large count looks flat.
func sparkline(counts []int) string {
	peak := max(slices.Max(counts), 1)
	cells := make([]rune, len(counts))
	for i, n := range counts {
		cells[i] = barLevels[(n*barSteps+peak-1)/peak] // It is rounded up, so that one task shows.
	}
	return string(cells)
}

// waitPage lists the counts behind a trend, the newest first.
func waitPage(key waitKey, counts []int, cs censuses) page {
	return func(width int, style printable.Style) []string {
		var text strings.Builder
		fmt.Fprintf(&text, "%s %s\n%s %s\n\n", style.Strong("Site:"), printable.String(key.site),
			style.Strong("Wait:"), printable.String(key.kind))
		countWidth := len(printable.Number(slices.Max(counts)))
		for i, census := range slices.Backward(cs) {
			fmt.Fprintf(&text, "%s  %s\n", census.Time.Format(time.TimeOnly), padLeft(printable.Number(counts[i]), countWidth))
		}
		return wrap(text.String()+"\nw examines every task, and gives the lines and the causes of the waits.\n", width)
	}
}

// ageText says how much time the table of waits covers, and how old it is if that matters.
func (cs censuses) ageText(now time.Time) string {
	if len(cs) == 0 {
		return ""
	}
	var parts []string
	if span := cs.newest().Time.Sub(cs[0].Time).Round(time.Second); span > 0 {
		parts = append(parts, "change in "+printable.Duration(span))
	}
	if age := now.Sub(cs.newest().Time); age >= staleAge {
		parts = append(parts, "as of "+printable.Duration(age.Round(time.Second))+" ago")
	}
	return strings.Join(parts, ", ")
}
