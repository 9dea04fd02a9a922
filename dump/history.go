package dump

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/vtdiag/vtdiag/internal/render/printable"
)

const (
	longPin = 10 * time.Second

	// Threads grow if they rise in each third of a window, by enough in all.
	// A starting service grows too, so more is asked if no pins explain it.
	growthByPins      = 10
	growthUnexplained = 100
)

// growthWindows catch leaks from several threads a second to one in minutes.
var growthWindows = []time.Duration{3 * time.Second, 30 * time.Second, 5 * time.Minute, time.Hour}

// A History remembers the dumps of one process well enough to find what no
// single dump shows. The zero value is empty.
type History struct {
	start  time.Time
	counts []threadCount // the changes, oldest first
	// pressed says that the last dump's carriers were starved or under pressure.
	pressed bool
}

type threadCount struct {
	since   time.Time
	threads int
}

// Diagnose adds the findings that take time to show to d, which is the newest
// dump and has been diagnosed by itself.
func (h *History) Diagnose(d *Dump) {
	if n := len(h.counts); n == 0 || h.counts[n-1].threads != d.Summary.Threads {
		h.start = cmp.Or(h.start, d.Time)
		h.counts = append(h.counts, threadCount{d.Time, d.Summary.Threads})
	}
	h.counts = h.counts[h.indexAt(d.Time.Add(-slices.Max(growthWindows))):]

	if h.pressed {
		d.findPressure(easedShare)
	}
	h.pressed = d.has(PinPressure) || d.has(CarrierStarvation)

	sites := d.pinsBySite()
	for _, window := range growthWindows {
		if growth := h.steadyGrowth(d.Time, window); growth >= growthByPins && d.findGrowth(sites, growth, window) {
			break
		}
	}
	d.findLongPins(sites)
}

// indexAt returns the index of the count that held at t, or of the oldest.
func (h *History) indexAt(t time.Time) int {
	return max(0, sort.Search(len(h.counts), func(i int) bool { return h.counts[i].since.After(t) })-1)
}

// steadyGrowth returns how many threads were added in the window that ends at
// now, or zero if they did not rise throughout.
func (h *History) steadyGrowth(now time.Time, window time.Duration) int {
	const parts = 3
	if now.Sub(h.start) < window {
		return 0
	}
	var threads [parts + 1]int
	for i := range threads {
		threads[i] = h.counts[h.indexAt(now.Add(-window*time.Duration(parts-i)/parts))].threads
	}
	growth := threads[parts] - threads[0]
	for i := range parts {
		// A burst with a straggler on each side is no trend.
		if (threads[i+1]-threads[i])*parts*parts < max(growth, 1) {
			return 0
		}
	}
	return growth
}

// findGrowth reports that the process gained threads within window, unless
// they are too few to matter without a site that is to blame.
func (d *Dump) findGrowth(sites [][]*Pin, growth int, window time.Duration) bool {
	var culprit []*Pin
	for _, pins := range sites {
		recent := slices.DeleteFunc(slices.Clone(pins), func(p *Pin) bool { return p.AtLeast || p.Age > window })
		if len(recent) > len(culprit) {
			culprit = recent
		}
	}
	perSecond := float64(growth) / window.Seconds()
	message := fmt.Sprintf("Threads grew by %s in %s, to %s", printable.Number(growth), printable.Duration(window), printable.Number(d.Summary.Threads))
	if limit := d.Summary.Limit; limit.Max > 0 {
		left := time.Duration(float64(max(limit.Left(), 0)) / perSecond * float64(time.Second))
		message += fmt.Sprintf(", and will reach %s of %s in about %s", limitTerms[limit.Source].name, printable.Number(limit.Max), printable.Duration(left))
	}
	switch {
	case len(culprit)*2 >= growth:
		d.reportAt(culprit, ThreadGrowth, fmt.Sprintf("%s; pins pile up in %s%s.", message, culprit[0].place(), blockedClause(culprit)))
	case growth >= growthUnexplained:
		d.report(ThreadGrowth, message+"; no one site's pins explain them.", "Take a dump, which says what each thread is used for.")
	default:
		return false
	}
	return true
}

func (d *Dump) findLongPins(sites [][]*Pin) {
	found := 0
	for _, pins := range sites {
		oldest := slices.MaxFunc(pins, func(a, b *Pin) int { return cmp.Compare(a.Age, b.Age) })
		if oldest.Age < longPin {
			continue
		}
		only := []*Pin{oldest}
		d.reportAt(only, LongPin, fmt.Sprintf("A task has been pinned (%s) in %s for %s%s.",
			oldest.Reason, oldest.place(), printable.Age(oldest.Age, oldest.AtLeast), blockedClause(only)))
		if found++; found == maxSitesReported {
			return
		}
	}
}
