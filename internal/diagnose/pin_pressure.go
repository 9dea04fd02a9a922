package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/render/printable"
)

// pinPressure reports that pins of any length take much of the time of a bounded set of carriers.
var pinPressure = rule{kind: dump.PinPressure, find: findPressure}

const (
	// The finding begins when pins take the first share of the carriers' time. So that
	// it does not flap, it lasts until they take less than the second.
	pressureBeginShare = 0.5
	pressureEndShare   = 0.4

	pressureSitesNamed = 3
)

func findPressure(p *pass) []dump.Finding {
	pressure, carriers := p.Pressure, p.Summary.MaxCarriers
	// Starvation is the extreme of pressure, and is reported in its place.
	if pressure == nil || pressure.Window <= 0 || carriers <= 0 || isStarved(p.Dump) {
		return nil
	}
	shareOf := func(pinned time.Duration) float64 {
		return pinned.Seconds() / (float64(carriers) * pressure.Window.Seconds())
	}
	var total time.Duration
	for _, site := range pressure.Sites {
		total += site.Time
	}
	threshold := pressureBeginShare
	if len(p.history.previous(dump.PinPressure))+len(p.history.previous(dump.CarrierStarvation)) > 0 {
		threshold = pressureEndShare
	}
	if shareOf(total) < threshold {
		return nil
	}

	ranked := slices.Clone(pressure.Sites)
	slices.SortStableFunc(ranked, func(a, b dump.PinnedTime) int { return cmp.Compare(b.Time, a.Time) })
	var shares []string
	for _, site := range ranked[:min(len(ranked), pressureSitesNamed)] {
		shares = append(shares,
			fmt.Sprintf("%s (%s) in %s", printable.Percent(shareOf(site.Time)), site.Pin.Reason, placeOf(&site.Pin)))
	}
	// The pins come and go, so the finding blames a site and no task.
	worst := &ranked[0].Pin
	return []dump.Finding{{
		Severity: dump.Warning,
		Message: fmt.Sprintf("Pins of any length took %s of the time of %s in the last %s: %s.",
			printable.Percent(shareOf(total)), printable.Count(carriers, "carrier"),
			printable.Duration(pressure.Window), strings.Join(shares, "; ")),
		Remedy: remedyFor(worst) + moreCarriersRemedy,
		Site:   worst.Site.Function,
	}}
}
