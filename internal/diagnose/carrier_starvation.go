package diagnose

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/render/printable"
)

// carrierStarvation reports that pins hold every carrier of a scheduler that will add none.
var carrierStarvation = rule{kind: dump.CarrierStarvation, find: findStarvation}

const moreCarriersRemedy = " Raising -Djdk.virtualThreadScheduler.parallelism buys time."

func findStarvation(p *pass) []dump.Finding {
	if !isStarved(p.Dump) {
		return nil
	}
	pinned := pinnedIn(p.Dump).onScheduler()
	root, behind := rootOfStarvation(pinned)
	message := fmt.Sprintf("Every carrier is pinned, so no virtual thread can run: %s of the %s (%s) in %s%s.",
		printable.Number(len(root)), printable.Number(len(pinned)),
		root.pin().Reason, placeOf(root.pin()), root.blockedClause())
	if len(behind) > 0 {
		verb := "wait"
		if len(behind) == 1 {
			verb = "waits"
		}
		message += fmt.Sprintf(" Probably behind that, %s more %s in %s%s.",
			printable.Number(len(behind)), verb, behind.pin().Site, behind.blockedClause())
	}

	finding := root.blame(dump.Critical, message)
	finding.Remedy += moreCarriersRemedy
	// A task that only waits for a monitor or a class is no culprit, even at the site that is blamed.
	finding.Culprits = root.where(isNotBehind).ids()
	finding.Affected = len(pinned.where(isBehind))
	if queued := p.Summary.Queued; queued != nil && *queued > 0 {
		finding.Message += " The scheduler has " + printable.Count(*queued, "task") + " queued."
		finding.Affected += *queued
	}
	return []dump.Finding{finding}
}

// isStarved reports whether pins hold every carrier. Where the carriers are counted, each
// pin must have been seen to last, since many brief ones look the same for an instant.
func isStarved(d *dump.Dump) bool {
	if d.Summary.MaxCarriers <= 0 && !d.Summary.Saturated {
		return false
	}
	pinned := pinnedIn(d).onScheduler()
	if d.Summary.Saturated {
		return len(pinned) > 0 && len(pinned) == len(d.Tasks)
	}
	lasting := pinned.where(func(task *dump.Task) bool { return task.Pin.Age > 0 })
	return len(lasting) >= d.Summary.MaxCarriers
}

func isBehind(task *dump.Task) bool    { return task.Pin.Behind }
func isNotBehind(task *dump.Task) bool { return !task.Pin.Behind }

// rootOfStarvation returns the tasks of the one site that explains the most pins. That is the
// site with the most, unless more wait behind a site that holds a monitor or initializes a class.
// Who holds what is not known, so it is inferred from the kind of wait and the holder's frame.
func rootOfStarvation(pinned pinnedTasks) (root, behind pinnedTasks) {
	largest := pinned.bySite()[0]
	waiters, candidates := pinned.where(isBehind).bySite(), pinned.where(isNotBehind).bySite()
	if len(waiters) == 0 || len(candidates) == 0 {
		return largest, nil
	}
	behind = waiters[0]
	root = slices.MaxFunc(candidates, func(a, b pinnedTasks) int {
		return cmp.Compare(fitAsHolder(a.pin(), behind.pin()), fitAsHolder(b.pin(), behind.pin()))
	})
	if fitAsHolder(root.pin(), behind.pin()) == 0 || len(root)+len(behind) < len(largest) {
		return largest, nil
	}
	return root, behind
}

// fitAsHolder ranks how well pin fits as the holder of what waiter waits for. Zero means not at all.
func fitAsHolder(pin, waiter *dump.Pin) int {
	switch {
	case pin.Reason == waiter.Reason && pin.Holder.Function == waiter.Holder.Function:
		return 3
	case pin.Reason == waiter.Reason:
		return 2
	case pin.Reason == events.ClassInit && waiter.Reason == events.Monitor:
		return 1 // A thread dump can show the wait for a class as one for a monitor.
	default:
		return 0
	}
}
