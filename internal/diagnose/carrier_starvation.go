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
	var finding dump.Finding
	if in, behind := holdupOf(p.Dump, pinned); in != nil {
		finding = blameHolder(in, pinned, behind)
	} else {
		finding = blameLikeliestPin(pinned)
	}
	finding.Remedy += moreCarriersRemedy
	if queued := p.Summary.Queued; queued != nil && *queued > 0 {
		finding.Message += " The scheduler has " + printable.Count(*queued, "task") + " queued."
		finding.Affected += *queued
	}
	return []dump.Finding{finding}
}

// starvedBy opens the finding's message with some of the pinned tasks, which are of one site.
func starvedBy(some, pinned pinnedTasks) string {
	return fmt.Sprintf("Every carrier is pinned, so no virtual thread can run: %s of the %s (%s) in %s%s.",
		printable.Number(len(some)), printable.Number(len(pinned)),
		some.pin().Reason, placeOf(some.pin()), some.blockedClause())
}

// moreWait returns "3 more wait in A.get (A.java:7)." for tasks of one site.
func moreWait(behind pinnedTasks) string {
	return fmt.Sprintf("%s more %s in %s%s.",
		printable.Number(len(behind)), agree(len(behind), "waits", "wait"), behind.pin().Site, behind.blockedClause())
}

// holdupOf returns the incident with a known holder that explains the most pins, and the pinned tasks that
// wait in it. It returns nil if there is none, or if more pins are at some one site.
//
// The pins have lasted, so their waits count without a second look.
func holdupOf(d *dump.Dump, pinned pinnedTasks) (holdup *incident, behind pinnedTasks) {
	most := len(pinned.bySite()[0])
	incidents := findIncidents(allQueues(d))
	for _, in := range incidents[:min(len(incidents), maxSitesReported)] {
		objects, isCulprit := in.objects(), in.isCulprit
		waiters := pinned.where(func(task *dump.Task) bool {
			return task.Wait != nil && objects[task.Wait.Object] && !isCulprit(task)
		})
		explained := len(waiters) + len(pinned.where(isCulprit))
		if in.root != nil && in.root.task != nil && explained >= most && len(waiters) > len(behind) {
			holdup, behind, most = in, waiters, explained
		}
	}
	return holdup, behind
}

// blameHolder blames the root of the incident that keeps some pinned tasks waiting.
func blameHolder(in *incident, pinned, behind pinnedTasks) dump.Finding {
	behind = behind.bySite()[0]
	if roots := pinned.where(in.isCulprit); len(roots) > 0 && in.knot == 0 {
		root := roots.bySite()[0]
		finding := in.finding(dump.Critical, starvedBy(root, pinned)+" Behind that, "+moreWait(behind), remedyFor(root.pin()))
		finding.Site = root.pin().Site.Function
		return finding
	}
	if in.isDeadlocked() {
		return in.finding(dump.Critical,
			starvedBy(behind, pinned)+" They wait behind a deadlock.", deadlockRemedy(in.head()))
	}
	return in.finding(dump.Critical,
		starvedBy(behind, pinned)+" They wait behind a task that is "+in.root.whereabouts()+".", remedyFor(behind.pin()))
}

// blameLikeliestPin is for a dump that does not say who holds what.
func blameLikeliestPin(pinned pinnedTasks) dump.Finding {
	root, behind := rootOfStarvation(pinned)
	message := starvedBy(root, pinned)
	if len(behind) > 0 {
		message += " Probably behind that, " + moreWait(behind)
	}
	finding := root.blame(dump.Critical, message)
	// A task that only waits for a monitor or a class is no culprit, even at the site that is blamed.
	finding.Culprits = root.where(isNotBehind).ids()
	finding.Affected = len(pinned.where(isBehind))
	return finding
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
