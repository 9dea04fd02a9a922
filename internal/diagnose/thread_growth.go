package diagnose

import (
	"fmt"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/render/printable"
	"github.com/vtdiag/vtdiag/internal/render/tasktext"
)

// threadGrowth reports that a watched process gains threads steadily.
var threadGrowth = rule{kind: dump.ThreadGrowth, find: findThreadGrowth}

// A service that is starting gains threads too, so more are needed if no pins explain them.
const (
	minGrowthByPins      = 10
	minGrowthUnexplained = 100
)

// growthWindows catch leaks from several threads a second to one in minutes.
var growthWindows = []time.Duration{3 * time.Second, 30 * time.Second, 5 * time.Minute, historyLength}

func findThreadGrowth(p *pass) []dump.Finding {
	for _, window := range growthWindows {
		growth := p.history.threads.steadyGrowth(p.Time, window)
		if growth < minGrowthByPins {
			continue
		}
		trend := describeGrowth(p.Summary, growth, window)
		if recent := mostNewPins(p.pinSites, window); len(recent)*2 >= growth {
			message := fmt.Sprintf("%s; pins pile up in %s%s.", trend, placeOf(recent.pin()), recent.blockedClause())
			return []dump.Finding{recent.blame(dump.Warning, message)}
		}
		if growth >= minGrowthUnexplained {
			return []dump.Finding{{
				Severity: dump.Warning,
				Message:  trend + "; no one site's pins explain them.",
				Remedy:   "Take a dump, which says what each thread is used for.",
			}}
		}
	}
	return nil
}

// mostNewPins returns the tasks that became pinned within the window, of the site that has the most such.
func mostNewPins(pinSites []pinnedTasks, window time.Duration) pinnedTasks {
	var most pinnedTasks
	for _, tasks := range pinSites {
		recent := tasks.where(func(task *dump.Task) bool { return !task.Pin.AtLeast && task.Pin.Age <= window })
		if len(recent) > len(most) {
			most = recent
		}
	}
	return most
}

// describeGrowth returns the start of a sentence about the growth, and about the time left to the limit.
func describeGrowth(summary dump.Summary, growth int, window time.Duration) string {
	text := fmt.Sprintf("Threads grew by %s in %s, to %s",
		printable.Number(growth), printable.Duration(window), printable.Number(summary.Threads))
	if limit := summary.Limit; limit.Max > 0 {
		timeLeft := time.Duration(float64(window) * float64(max(limit.Left(), 0)) / float64(growth))
		text += fmt.Sprintf(", and will reach %s of %s in about %s",
			tasktext.Limit(limit.Source), printable.Number(limit.Max), printable.Duration(timeLeft))
	}
	return text
}
