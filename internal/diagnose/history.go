package diagnose

import (
	"slices"
	"sort"
	"time"

	"github.com/vtdiag/vtdiag/dump"
)

// historyLength is how far back a rule can look at the count of threads.
const historyLength = time.Hour

// A History remembers enough of one program's snapshots to find what no single one shows.
// The zero value is empty.
type History struct {
	// threads counts the program's threads, up to and including the snapshot being diagnosed.
	threads series
	// tasks follows the sites of the snapshots that list every task. It has a window for each of [growthScales].
	tasks [len(growthScales)]growthWindow
	// findings are those of the snapshot before it.
	findings []dump.Finding
}

// record adds the snapshot that is about to be diagnosed.
func (h *History) record(p *pass) {
	h.threads.record(p.Time, p.Summary.Threads)
	if p.census != nil {
		for i, scale := range growthScales {
			h.tasks[i].add(p.census, scale.length)
		}
	}
}

// previous returns the findings of one kind that the snapshot before had.
func (h *History) previous(kind dump.FindingKind) []dump.Finding {
	return slices.DeleteFunc(slices.Clone(h.findings), func(f dump.Finding) bool { return f.Kind != kind })
}

// A series is a count over time. It stores only the changes, so a steady count takes no room.
type series struct {
	changes []change // oldest first
}

type change struct {
	time  time.Time
	count int
}

// record adds the newest count, and forgets what is older than [historyLength].
func (s *series) record(now time.Time, count int) {
	if n := len(s.changes); n == 0 || s.changes[n-1].count != count {
		s.changes = append(s.changes, change{now, count})
	}
	s.changes = s.changes[max(s.indexAt(now.Add(-historyLength)), 0):]
}

// indexAt returns the index of the last change up to t, or -1 if the series begins later.
func (s *series) indexAt(t time.Time) int {
	return sort.Search(len(s.changes), func(i int) bool { return s.changes[i].time.After(t) }) - 1
}

// steadyGrowth returns how much the count rose in the window that ends at now. It is zero
// if the series does not cover the window, or if the count did not rise in each third of it.
func (s *series) steadyGrowth(now time.Time, window time.Duration) int {
	const parts = 3
	start := now.Add(-window)
	if s.indexAt(start) < 0 {
		return 0
	}
	var counts [parts + 1]int
	for i := range counts {
		counts[i] = s.changes[s.indexAt(start.Add(window*time.Duration(i)/parts))].count
	}
	growth := counts[parts] - counts[0]
	for i := range parts {
		// Each part must have a third of its even share, or one burst with a straggler
		// on each side would pass for a trend.
		rise := counts[i+1] - counts[i]
		if rise*parts*parts < max(growth, 1) {
			return 0
		}
	}
	return growth
}
