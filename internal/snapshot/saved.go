package snapshot

// This file compares dumps that were saved in files.
//
// A live reader marks each wait, and so knows whether a task has run. A file has no such marks. Here a task counts
// as unchanged if each dump has it in the same wait at the same stack, and neither the age of its wait nor its
// CPU time says otherwise. Those tasks are then given equal marks, and [Compare] does the rest.

import (
	"cmp"
	"hash/maphash"
	"slices"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
)

const (
	// ageSlack is how much less than the time between two dumps the age of one wait may grow. Go prints
	// whole minutes, and the times of the dumps are not exact.
	ageSlack = time.Minute + 5*time.Second
	// A thread that waits for a monitor wakes now and then to try it again. It has run only if
	// it has used more CPU time than idleCPUTime, and one part in idleCPUParts of the time that has passed.
	idleCPUTime, idleCPUParts = 2 * time.Millisecond, 2000
	// assumedInterval stands for the time that has passed, if that is unknown.
	assumedInterval = time.Minute
	// maxGrowingSites bounds [dump.Series.Growth].
	maxGrowingSites = 16
)

// CompareSaved records in the last of two or more dumps of one process what has stood still in all, and which
// sites have grown. span is the time from the first to the last, or zero if that is unknown.
//
// A lock is advancing only if it has lost a waiter between the last two dumps. If it lost one before that,
// its waiters are neither advancing nor unchanged: a hang may have begun in between.
func CompareSaved(dumps []*dump.Dump, span time.Duration) {
	first, last := dumps[0], dumps[len(dumps)-1]
	last.Series = &dump.Series{Dumps: len(dumps), Anonymous: slices.ContainsFunc(dumps, IsAnonymous)}
	if last.Series.Anonymous {
		last.Interval, last.Series.Growth = span, growingSites(dumps, unchangedTasks(nil, nil))
		return
	}

	var recent, throughout []Mark
	for i := 1; i < len(dumps); i++ {
		recent = standingStill(dumps[i-1], dumps[i])
		if i == 1 {
			throughout = recent
		}
		inBoth := unchangedTasks(throughout, recent)
		throughout = slices.DeleteFunc(slices.Clone(recent), func(m Mark) bool { return !inBoth.has(m.Task) })
	}
	last.Series.Growth = growingSites(dumps, unchangedTasks(throughout, throughout))
	Compare(&Look{first, throughout}, &Look{last, throughout}, span)

	lastStep := comparison{unchanged: unchangedTasks(recent, recent)}
	lastStep.findAdvancing(dumps[len(dumps)-2], last)
	lastStep.editWaits(last, func(wait *dump.Wait, _ bool) {
		isAdvancing := lastStep.advancing[wait.Object]
		wait.Unchanged = wait.Unchanged && (isAdvancing || !wait.Advancing)
		wait.Advancing = isAdvancing
	})
}

// IsAnonymous reports whether the tasks of a dump lack ids, as those of a profile do.
func IsAnonymous(d *dump.Dump) bool {
	return !slices.ContainsFunc(d.Groups(), func(g dump.Group) bool {
		return slices.ContainsFunc(g.IDs, func(id uint64) bool { return id != 0 })
	})
}

// A sighting is what one dump says of a task that waits or is pinned.
type sighting struct {
	// place is a hash of the wait and the stack.
	place        uint64
	age, cpuTime time.Duration
}

// sightings calls visit for each task of d that waits or is pinned.
func sightings(d *dump.Dump, visit func(task uint64, s sighting)) {
	for _, group := range d.Groups() {
		task := &group.Task
		if task.Wait == nil && task.Pin == nil {
			continue
		}
		s := sighting{place: placeOf(task, d.Process.Runtime), age: task.BlockedFor()}
		for i, id := range group.IDs {
			if i < len(group.Identities) {
				s.cpuTime = group.Identities[i].CPUTime
			}
			visit(id, s)
		}
	}
}

var placeSeed = maphash.MakeSeed()

// placeOf returns a hash of where a task waits, and for what.
func placeOf(task *dump.Task, runtime dump.Runtime) uint64 {
	var h maphash.Hash
	h.SetSeed(placeSeed)
	if wait := task.Wait; wait != nil {
		maphash.WriteComparable(&h, wait.Kind)
		if runtime == dump.Go && wait.Kind.IsForHeld() { // A JVM's collector moves its locks.
			maphash.WriteComparable(&h, wait.Object)
		}
	}
	for _, frame := range task.Stack {
		// A crash prints frames of the runtime that other dumps hide.
		if frame.Kind != events.RuntimeFrame {
			maphash.WriteComparable(&h, events.Frame{Function: frame.Function, Line: frame.Line})
		}
	}
	return h.Sum64()
}

// standingStill returns a mark for each task that seems not to have moved from one dump to the next.
func standingStill(earlier, later *dump.Dump) (marks []Mark) {
	var interval time.Duration
	if !earlier.Time.IsZero() && !later.Time.IsZero() {
		interval = later.Time.Sub(earlier.Time)
	}
	before := map[uint64]sighting{}
	sightings(earlier, func(task uint64, s sighting) { before[task] = s })
	sightings(later, func(task uint64, now sighting) {
		if then, ok := before[task]; ok && then.place == now.place && !hasRun(then, now, interval) {
			marks = append(marks, Mark{Task: task})
		}
	})
	return marks
}

// hasRun reports whether a task that is twice at one place is known to have left it in between.
// interval is zero if it is unknown.
func hasRun(then, now sighting, interval time.Duration) bool {
	if then.age > 0 && now.age < then.age+max(interval-ageSlack, 0) {
		return true
	}
	return then.cpuTime > 0 && now.cpuTime-then.cpuTime > idleCPUTime+cmp.Or(interval, assumedInterval)/idleCPUParts
}

// AgesRunBackwards reports whether more of the waits that two dumps share are younger in the second than older.
// The second was then taken first.
func AgesRunBackwards(first, second *dump.Dump) bool {
	before := map[uint64]sighting{}
	sightings(first, func(task uint64, s sighting) {
		if task != 0 && s.age > 0 {
			before[task] = s
		}
	})
	trend := 0
	sightings(second, func(task uint64, now sighting) {
		if then, ok := before[task]; ok && then.place == now.place && now.age > 0 {
			trend += cmp.Compare(now.age, then.age)
		}
	})
	return trend < 0
}

// growingSites returns the sites that have more tasks in each dump than in the one before.
func growingSites(dumps []*dump.Dump, unchanged *taskSet) []dump.SiteGrowth {
	sites := map[events.Frame]*dump.SiteGrowth{}
	for i, d := range dumps {
		for _, group := range d.Groups() {
			site, _ := group.Task.Site()
			if site.Function == "" || (group.Task.Wait == nil && group.Task.Pin == nil) {
				continue
			}
			site.Monitors = 0
			if sites[site] == nil {
				sites[site] = &dump.SiteGrowth{Site: site, Counts: make([]int, len(dumps))}
			}
			sites[site].Counts[i] += len(group.IDs)
			for _, id := range group.IDs {
				if i == 0 && unchanged.has(id) {
					sites[site].Stayed++
				}
			}
		}
	}
	var growing []dump.SiteGrowth
	for _, site := range sites {
		if alwaysRises(site.Counts) {
			growing = append(growing, *site)
		}
	}
	slices.SortFunc(growing, func(a, b dump.SiteGrowth) int {
		return cmp.Or(cmp.Compare(b.Gain(), a.Gain()),
			cmp.Compare(a.Site.Function, b.Site.Function), cmp.Compare(a.Site.Line, b.Site.Line))
	})
	return growing[:min(len(growing), maxGrowingSites)]
}

func alwaysRises(counts []int) bool {
	for i := 1; i < len(counts); i++ {
		if counts[i] <= counts[i-1] {
			return false
		}
	}
	return true
}
