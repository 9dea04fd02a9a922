package dump

// This file has the findings about a scheduler whose carriers are bounded, as a JVM's are.

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/render/printable"
)

const (
	// Pressure is raised when pins take the first share of the carriers' time.
	// A [History] keeps it up until they take less than the second, so that it does not flap.
	pressureShare, easedShare = 0.5, 0.4
	pressureSites             = 3

	moreCarriers = " Raising -Djdk.virtualThreadScheduler.parallelism buys time."
)

// schedulerPins returns the pins that hold the carriers of the runtime's own scheduler.
func (d *Dump) schedulerPins() []*Pin {
	var pins []*Pin
	for _, task := range d.Tasks {
		if task.Pin != nil && !task.Carrier.Custom {
			pins = append(pins, task.Pin)
		}
	}
	return pins
}

// isStarved reports whether pins that have been seen to last hold every carrier.
func (d *Dump) isStarved() bool {
	lasting := slices.DeleteFunc(d.schedulerPins(), func(p *Pin) bool { return p.Age <= 0 })
	return d.Summary.MaxCarriers > 0 && len(lasting) >= d.Summary.MaxCarriers
}

// FindStarvation puts first the finding that d's pins hold all of a JVM's carriers.
// [Dump.Diagnose] does so by itself if d has MaxCarriers and the ages of its pins,
// which a JVM's own thread dump does not tell.
func (d *Dump) FindStarvation() {
	pins := d.schedulerPins()
	if len(pins) == 0 || d.has(CarrierStarvation) {
		return
	}
	blamed, behind := blame(pins)
	message := fmt.Sprintf("Every carrier is pinned, so no virtual thread can run: %s of the %s (%s) in %s%s.",
		printable.Number(len(blamed)), printable.Number(len(pins)), blamed[0].Reason, blamed[0].place(), blockedClause(blamed))
	if len(behind) > 0 {
		message += fmt.Sprintf(" Probably behind that, %s more %s in %s%s.",
			printable.Number(len(behind)), waitOrWaits(len(behind)), behind[0].Site, blockedClause(behind))
	}
	if queued := d.Summary.Queued; queued != nil && *queued > 0 {
		message += " The scheduler has " + printable.Count(*queued, "task") + " queued."
	}
	d.Findings = slices.Insert(d.Findings, 0, Finding{
		Kind: CarrierStarvation, Message: message, Site: blamed[0].Site.Function, Remedy: blamed[0].remedy() + moreCarriers,
	})
}

func waitOrWaits(n int) string {
	if n == 1 {
		return "waits"
	}
	return "wait"
}

// blame returns the pins of one site that explain the most of all pins. Those are the
// largest group, unless more wait behind a site that holds a monitor or initializes a class.
// Who holds what is not known, so that is inferred from the kind of wait and the holder's frame.
func blame(pins []*Pin) (blamed, behind []*Pin) {
	largest := groupBySite(pins)[0]
	waiters := groupBySite(slices.DeleteFunc(slices.Clone(pins), func(p *Pin) bool { return !p.Behind }))
	others := groupBySite(slices.DeleteFunc(slices.Clone(pins), func(p *Pin) bool { return p.Behind }))
	if len(waiters) == 0 || len(others) == 0 {
		return largest, nil
	}
	behind = waiters[0]
	blamed = slices.MaxFunc(others, func(a, b []*Pin) int {
		return cmp.Compare(holderLikeness(a[0], behind[0]), holderLikeness(b[0], behind[0]))
	})
	if holderLikeness(blamed[0], behind[0]) == 0 || len(blamed)+len(behind) < len(largest) {
		return largest, nil
	}
	return blamed, behind
}

// holderLikeness ranks how well pin fits as the holder of what waiter waits for. Zero is not at all.
func holderLikeness(pin, waiter *Pin) int {
	switch {
	case pin.Reason == waiter.Reason && pin.Holder.Function == waiter.Holder.Function:
		return 3
	case pin.Reason == waiter.Reason:
		return 2
	case pin.Reason == events.ClassInit && waiter.Reason == events.Monitor:
		return 1 // a saved dump can show the wait for a class as one for a monitor
	default:
		return 0
	}
}

// carrierShare returns the part of the carriers' time within d's window of pressure that pinned is.
func (d *Dump) carrierShare(pinned time.Duration) float64 {
	return pinned.Seconds() / (float64(d.Summary.MaxCarriers) * d.Pressure.Window.Seconds())
}

// findPressure reports that pins take at least the given share of the carriers' time.
// Starvation is the extreme of that, and stands in for it.
func (d *Dump) findPressure(least float64) {
	if d.Pressure == nil || d.Pressure.Window <= 0 || d.Summary.MaxCarriers <= 0 || d.has(CarrierStarvation) || d.has(PinPressure) {
		return
	}
	sites := slices.SortedStableFunc(slices.Values(d.Pressure.Sites), func(a, b PinnedTime) int { return cmp.Compare(b.Time, a.Time) })
	var total time.Duration
	for _, site := range sites {
		total += site.Time
	}
	if d.carrierShare(total) < least {
		return
	}
	var shares []string
	for _, site := range sites[:min(len(sites), pressureSites)] {
		shares = append(shares, fmt.Sprintf("%s (%s) in %s", printable.Percent(d.carrierShare(site.Time)), site.Pin.Reason, site.Pin.place()))
	}
	top := &sites[0].Pin
	d.Findings = append(d.Findings, Finding{
		Kind: PinPressure, Site: top.Site.Function, Remedy: top.remedy() + moreCarriers,
		Message: fmt.Sprintf("Pins of any length took %s of the time of %s in the last %s: %s.",
			printable.Percent(d.carrierShare(total)), printable.Count(d.Summary.MaxCarriers, "carrier"),
			printable.Duration(d.Pressure.Window), strings.Join(shares, "; ")),
	})
}
