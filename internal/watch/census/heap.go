package census

// This file decides when to read the heap for leaks, and saves reading it again.
//
// Every program has idle workers, which look like leaks until the heap is read. So their being there is a reason
// only once, soon after the watch begins, and then each hour. In between it takes more tasks at some site than
// ever before, or a search that was left undecided.
// A task that has leaked stays marked for as long as it does not move.

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/diagnose"
)

const (
	// heapTime bounds one search.
	heapTime = 5 * time.Second
	// heapPause is the least time before the first search, and between two.
	heapPause = 5 * time.Second
	// heapRefresh is the longest time between two searches while there are suspects.
	heapRefresh = time.Hour
	// heapLeisureShare is the part of a core for one program's searches that are not urgent.
	heapLeisureShare = share / 20
	// leastSurge is how many more tasks a site must have, besides twice as many, for a search to be urgent.
	leastSurge = 10
)

// A heapMemory keeps what the searches of a heap have shown. The zero value is empty.
type heapMemory struct {
	// searched is the time of the last search, or else of the first census. cost is zero before a search.
	searched time.Time
	cost     time.Duration
	search   *dump.LeakSearch
	// isUndecided says that the last search has left some suspects without a verdict.
	isUndecided bool
	// cleared has the most suspects that a search has been about, by site. It dates from refreshed.
	cleared   map[suspectSite]int
	refreshed time.Time
	// leaked has the ids of the tasks that have leaked, in order.
	leaked map[dump.Leak][]uint64
}

type suspectSite struct {
	function string
	kind     dump.WaitKind
}

// findLeaks marks the tasks of a new census that have leaked. It searches the heap if there is reason to,
// the budget allows, and the holders are known. What no search decides stays as it was.
func (t *taker) findLeaks(ctx context.Context, d *dump.Dump, knowsHolders bool) {
	m, now := &t.heap, time.Now()
	if d.Interval == 0 {
		*m = heapMemory{searched: now} // Without a comparison, no task is known to have stayed.
		return
	}
	counts := countSuspects(d)
	need := m.urgencyOf(counts, now)
	switch {
	case knowsHolders && t.Budget.allows(heapPasses, need):
		t.searchHeap(ctx, d)
		m.learn(d, counts, now)
	case knowsHolders && need == urgent:
		t.tellOnce("heap put off", "tasks may have leaked, and the budget puts off the search of the heap; "+
			"vtdiag why does that at once")
	}
	if d.LeakSearch == nil || m.isUndecided {
		m.recall(d, now)
	}
	m.noteLeaked(d)
}

func (t *taker) searchHeap(ctx context.Context, d *dump.Dump) {
	var err error
	notesBefore := len(d.Notes)
	t.heap.cost = t.onCredit(heapPasses, func() { err = t.series.FindLeaks(ctx, heapTime) })
	t.heap.isUndecided = err != nil || (d.LeakSearch != nil && d.LeakSearch.Undecided > 0)
	switch {
	case ctx.Err() != nil:
	case err != nil:
		t.tellOnce("heap failed", fmt.Sprint("the search for leaks has failed: ", err))
	case t.heap.isUndecided:
		t.tellOnce("heap undecided", "leaks can be missed. "+strings.Join(d.Notes[notesBefore:], " "))
	}
}

func countSuspects(d *dump.Dump) map[suspectSite]int {
	counts := map[suspectSite]int{}
	for _, group := range diagnose.LeakSuspects(d) {
		counts[suspectSite{siteOf(&group.Task), group.Task.Wait.Kind}] += len(group.IDs)
	}
	return counts
}

// urgencyOf says how much reason some suspects give to search the heap.
func (m *heapMemory) urgencyOf(counts map[suspectSite]int, now time.Time) urgency {
	rested := now.Sub(m.searched)
	if len(counts) == 0 || rested < heapPause {
		return needless
	}
	isDue := m.isUndecided || now.Sub(m.refreshed) >= heapRefresh
	for site, n := range counts {
		before := m.cleared[site]
		// Behind a lock that stands still there may be a deadlock through a channel.
		isNewLock := isLock(site.kind) && before == 0
		if isNewLock || (m.cleared != nil && n >= 2*before+leastSurge) {
			return urgent
		}
		isDue = isDue || n > before
	}
	if isDue && rested.Seconds()*heapLeisureShare >= m.cost.Seconds() {
		return leisurely
	}
	return needless
}

// learn takes the dump in which the heap has just been searched, and the suspects that it had.
func (m *heapMemory) learn(d *dump.Dump, counts map[suspectSite]int, now time.Time) {
	m.searched, m.search = now, d.LeakSearch
	if now.Sub(m.refreshed) >= heapRefresh {
		m.cleared, m.refreshed = map[suspectSite]int{}, now
	}
	for site, n := range counts {
		m.cleared[site] = max(m.cleared[site], n)
	}
}

func (m *heapMemory) noteLeaked(d *dump.Dump) {
	m.leaked = map[dump.Leak][]uint64{}
	for task, ids := range waiters(d) {
		if task.HasLeaked() {
			m.leaked[task.Wait.Leak] = append(m.leaked[task.Wait.Leak], ids...)
		}
	}
	for _, ids := range m.leaked {
		slices.Sort(ids)
	}
}

// recall marks the tasks of d, the dump of a new census, that had leaked at the last and have not moved.
func (m *heapMemory) recall(d *dump.Dump, now time.Time) {
	if len(m.leaked) > 0 && d.LeakSearch == nil {
		d.LeakSearch = m.search
		d.Notes = append(d.Notes, fmt.Sprintf("The heap was read %s earlier, so more tasks may have leaked by now.",
			now.Sub(m.searched).Round(time.Second)))
	}
	for leak, leaked := range m.leaked {
		hasLeaked := func(task uint64) bool {
			_, found := slices.BinarySearch(leaked, task)
			return found
		}
		mayHaveLeaked := func(wait *dump.Wait) bool { return wait.Unchanged && wait.Leak == dump.Leak{} }
		regroup(d, mayHaveLeaked, hasLeaked)
		for task, ids := range waiters(d) {
			if mayHaveLeaked(task.Wait) && hasLeaked(ids[0]) {
				task.Wait = new(*task.Wait)
				task.Wait.Leak = leak
			}
		}
	}
}
