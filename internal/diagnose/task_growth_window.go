package diagnose

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
)

// A count of tasks rises in a leak, but also in a ramp-up, a burst and the morning of a daily wave. What differs
// is the fate of the tasks that came earlier: in a leak they stay, and never run again. This file measures that,
// without remembering any task, and task_growth.go judges it.
//
//  1. Runtimes number their tasks in order, so the highest id of a census parts those that were started before it
//     from those that were started later. (In Go each processor takes 16 ids at once, which blurs that a little.)
//  2. A window of time is cut into parts, each of which ends at a census. A cohort is the tasks that were started
//     in one part. Any later census can be sorted into cohorts by its ids alone.
//  3. A cohort settles one part after its end. The tasks that do brief work are gone by then, however many they
//     were, so they hide no leak at the same site. What remains of the cohort is counted for each site.
//  4. From then on, a member that is missing has left, and one whose wait has changed has run.

const (
	// windowParts is how many parts a window has if censuses are frequent.
	windowParts = 6
	// minWindowParts is the least that shows a trend. If censuses are rare, a window stretches to have as many.
	minWindowParts = 3
	// maxCohortSites bounds the memory. A cohort forgets the sites that have the fewest of its members.
	maxCohortSites = 64
)

// A census has the waiting tasks of one dump, by site.
type census struct {
	*dump.Dump
	sites map[events.Frame][]dump.Group
	// lastID is the highest id of any task.
	lastID uint64
}

// newCensus returns nil for a dump that has only the mounted tasks.
func newCensus(d *dump.Dump) *census {
	if len(d.Unmounted) == 0 {
		return nil
	}
	c := &census{Dump: d, sites: map[events.Frame][]dump.Group{}}
	for _, group := range d.Groups() {
		for _, id := range group.IDs {
			c.lastID = max(c.lastID, id)
		}
		if site, _ := group.Task.Site(); group.Task.Wait != nil && site.Function != "" {
			c.sites[site] = append(c.sites[site], group)
		}
	}
	return c
}

// A cohort is the tasks that were started after the end of the cohort before it, and up to its own.
type cohort struct {
	end    time.Time
	lastID uint64
	// memory is what the process used at the end, in bytes.
	memory uint64
	// sites is nil until the cohort has settled.
	sites map[events.Frame]*cohortSite
}

// A cohortSite is what a cohort knows of one site.
type cohortSite struct {
	// members and elders count the cohort's tasks, and those of all earlier cohorts, when it settled.
	members, elders int
	// runs counts how often a census has found since then that a member had run.
	runs int
}

// A growthWindow follows the cohorts of a recent stretch of time. The zero value is empty.
type growthWindow struct {
	// parts counts those that are over. They are timed from began, the first census, so that delays do not add up.
	parts int
	began time.Time
	// cohorts has the oldest first. That one ends where the window begins, and stands for all earlier tasks.
	cohorts []cohort
	// trends are those of the sites that gained tasks in every cohort, as of the end of the newest.
	trends []trend
}

// A trend is what became of the tasks of one site within a window.
type trend struct {
	site events.Frame
	span time.Duration
	// gained counts the members of the settled cohorts that are still there, and rate is that for each second.
	gained int
	rate   float64
	// evenness is the rate of the slowest cohort, divided by rate.
	evenness float64
	// membersLeft and eldersLeft count the settled tasks that have left, of those started in the window and before it.
	membersLeft, eldersLeft int
	// runs counts how often a settled member was found to have run.
	runs int
	// memoryRate is the growth of the whole process, in bytes for each second.
	memoryRate float64
}

// add takes the newest census into a window of some length.
//
// A part, and the window, end at the last census before their time is up, rather than at the first after it.
// So a report is not late when censuses are rare. The next census is expected as far off as the one before.
func (w *growthWindow) add(c *census, length time.Duration) {
	w.countRuns(c)
	if len(w.cohorts) == 0 {
		w.began = c.Time
	}
	if !w.advance(c, length/windowParts) {
		return
	}
	newest := cohort{end: c.Time, lastID: c.lastID, memory: c.Summary.Memory.Used}
	if n := len(w.cohorts); n > 0 {
		newest.lastID = max(newest.lastID, w.cohorts[n-1].lastID)
	}
	w.cohorts = append(w.cohorts, newest)
	for covers(w.cohorts[1:], length-c.Interval) {
		w.cohorts = slices.Delete(w.cohorts, 0, 1)
	}
	if len(w.cohorts) <= 2 {
		return // No cohort but the first is old enough to settle.
	}
	sizes := w.sizesBySite(c)
	w.settle(len(w.cohorts)-2, sizes)
	if covers(w.cohorts, length-c.Interval) {
		w.trends = w.measure(sizes)
	}
}

// advance reports whether a census ends a part, and counts that if so. No part is much shorter
// than it should be, since that would give the cohort before it no time to settle.
func (w *growthWindow) advance(c *census, part time.Duration) bool {
	parts := int(c.Time.Add(c.Interval).Sub(w.began) / part)
	if n := len(w.cohorts); n > 0 && (parts <= w.parts || c.Time.Sub(w.cohorts[n-1].end) < part/2) {
		return false
	}
	w.parts = parts
	return true
}

// covers reports whether cohorts are enough for a window of some length.
func covers(cohorts []cohort, length time.Duration) bool {
	return len(cohorts) > minWindowParts && cohorts[len(cohorts)-1].end.Sub(cohorts[0].end) >= length
}

// addSizes adds to sizes, which has an element for each cohort, how many of ids belong to that.
func (w *growthWindow) addSizes(sizes []int, ids []uint64) {
	for _, id := range ids {
		for i := range w.cohorts {
			if id <= w.cohorts[i].lastID {
				sizes[i]++
				break
			}
		}
	}
}

// sizesBySite returns for each site how many members of each cohort wait there.
func (w *growthWindow) sizesBySite(c *census) map[events.Frame][]int {
	sizes := make(map[events.Frame][]int, len(c.sites))
	for site, groups := range c.sites {
		sizes[site] = make([]int, len(w.cohorts))
		for _, group := range groups {
			w.addSizes(sizes[site], group.IDs)
		}
	}
	return sizes
}

// settle records what remains of cohort number i.
func (w *growthWindow) settle(i int, sizes map[events.Frame][]int) {
	sites := slices.DeleteFunc(slices.Collect(maps.Keys(sizes)), func(s events.Frame) bool { return sizes[s][i] == 0 })
	slices.SortFunc(sites, func(a, b events.Frame) int { return cmp.Or(sizes[b][i]-sizes[a][i], compareFrames(a, b)) })
	w.cohorts[i].sites = map[events.Frame]*cohortSite{}
	for _, site := range sites[:min(len(sites), maxCohortSites)] {
		w.cohorts[i].sites[site] = &cohortSite{members: sizes[site][i], elders: sum(sizes[site][:i])}
	}
}

// countRuns counts the members of the settled cohorts that have run since the look before.
func (w *growthWindow) countRuns(c *census) {
	if c.Interval == 0 {
		return // The dump was compared with none.
	}
	runs := make([]int, len(w.cohorts))
	for site, groups := range c.sites {
		if !slices.ContainsFunc(w.cohorts, func(co cohort) bool { return co.sites[site] != nil }) {
			continue
		}
		clear(runs)
		for _, group := range groups {
			if !group.Task.Wait.Unchanged {
				w.addSizes(runs, group.IDs)
			}
		}
		for i, n := range runs {
			if known := w.cohorts[i].sites[site]; known != nil {
				known.runs += n
			}
		}
	}
}

// measure returns the trends of the sites that every settled cohort knows, the fastest first.
func (w *growthWindow) measure(sizes map[events.Frame][]int) (trends []trend) {
	settled := w.cohorts[1 : len(w.cohorts)-1]
	for site := range settled[0].sites {
		isMissing := slices.ContainsFunc(settled, func(co cohort) bool { return co.sites[site] == nil })
		if !isMissing && sizes[site] != nil {
			trends = append(trends, w.trendAt(site, sizes[site]))
		}
	}
	slices.SortFunc(trends, func(a, b trend) int {
		return cmp.Or(cmp.Compare(b.rate, a.rate), compareFrames(a.site, b.site))
	})
	return trends
}

func (w *growthWindow) trendAt(site events.Frame, sizes []int) trend {
	newest := len(w.cohorts) - 1
	first, last := w.cohorts[0], w.cohorts[newest]
	t := trend{
		site: site, span: last.end.Sub(first.end), gained: sum(sizes[1:newest]),
		eldersLeft: w.cohorts[1].sites[site].elders - sizes[0],
	}
	t.rate = float64(t.gained) / w.cohorts[newest-1].end.Sub(first.end).Seconds()
	t.memoryRate = (float64(last.memory) - float64(first.memory)) / t.span.Seconds()
	slowest := t.rate
	for i := 1; i <= newest; i++ {
		// The newest cohort counts here, although it has not settled. It shows whether the growth goes on.
		slowest = min(slowest, float64(sizes[i])/w.cohorts[i].end.Sub(w.cohorts[i-1].end).Seconds())
		if known := w.cohorts[i].sites[site]; known != nil {
			t.membersLeft += known.members - sizes[i]
			t.runs += known.runs
		}
	}
	t.evenness = slowest / t.rate
	return t
}

func compareFrames(a, b events.Frame) int {
	return cmp.Or(cmp.Compare(a.Function, b.Function), cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
}

func sum(numbers []int) (total int) {
	for _, n := range numbers {
		total += n
	}
	return total
}
