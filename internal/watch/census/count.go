package census

import (
	"cmp"
	"maps"
	"slices"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
)

// count returns the counters that the dump of a census gives.
func count(d *dump.Dump) *events.CensusStats {
	stats := &events.CensusStats{Time: d.Time, Waits: countWaits(d), Pools: countPools(d)}
	if d.CPU != nil && d.CPU.Quota != nil {
		quota := d.CPU.Quota
		stats.Throttled = new(min(max(float64(quota.ThrottledPeriods)/float64(max(quota.Periods, 1)), 0), 1))
	}
	return stats
}

// siteOf returns the function under which a task is counted.
func siteOf(task *dump.Task) string {
	site, _ := task.Site()
	return cmp.Or(site.Function, string(events.Unknown))
}

func countWaits(d *dump.Dump) []events.WaitStats {
	type key struct{ kind, site string }
	counts, bySite := map[key]int{}, map[string]int{}
	for task, ids := range waiters(d) {
		site := siteOf(task)
		counts[key{string(task.Wait.Kind), site}] += len(ids)
		bySite[site] += len(ids)
	}
	label := capNames(bySite)
	capped := map[key]int{}
	for k, tasks := range counts {
		capped[key{k.kind, label(k.site)}] += tasks
	}
	var waits []events.WaitStats
	for k, tasks := range capped {
		waits = append(waits, events.WaitStats{Kind: k.kind, Site: k.site, Tasks: tasks})
	}
	slices.SortFunc(waits, func(a, b events.WaitStats) int {
		return cmp.Or(cmp.Compare(b.Tasks, a.Tasks), cmp.Compare(a.Site, b.Site), cmp.Compare(a.Kind, b.Kind))
	})
	return waits
}

func countPools(d *dump.Dump) []events.PoolStats {
	if len(d.Pools) == 0 {
		return nil
	}
	names, byName := poolNames(d), map[string]int{}
	for i, pool := range d.Pools {
		byName[names[i]] += pool.Waiting
	}
	label := capNames(byName)
	type key struct{ kind, name string }
	sums := map[key]events.PoolStats{}
	for i, pool := range d.Pools {
		k := key{pool.Kind, label(names[i])}
		sum := sums[k]
		sums[k] = events.PoolStats{
			Kind: k.kind, Name: k.name,
			Size: sum.Size + pool.Size, InUse: sum.InUse + pool.InUse, Waiting: sum.Waiting + pool.Waiting,
		}
	}
	return slices.SortedFunc(maps.Values(sums), func(a, b events.PoolStats) int {
		return cmp.Or(cmp.Compare(b.Waiting, a.Waiting), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	})
}

// poolNames returns, for each pool of d, its own name or else the site of most of its waiters.
func poolNames(d *dump.Dump) []string {
	sites := map[string]map[string]int{}
	for task, ids := range waiters(d) {
		if task.Wait.Kind != dump.WaitPool {
			continue
		}
		if sites[task.Wait.Object] == nil {
			sites[task.Wait.Object] = map[string]int{}
		}
		sites[task.Wait.Object][siteOf(task)] += len(ids)
	}
	names := make([]string, len(d.Pools))
	for i, pool := range d.Pools {
		names[i] = cmp.Or(pool.Name, cmp.Or(ranked(sites[pool.Object])...), string(events.Unknown))
	}
	return names
}

// ranked returns some names, the one with the highest count first.
func ranked(counts map[string]int) []string {
	return slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b))
	})
}

// capNames returns a function that keeps the [events.MaxNames] names with the
// highest counts, and turns any other into [events.Other].
func capNames(counts map[string]int) func(name string) string {
	isBeyond := map[string]bool{}
	if len(counts) > events.MaxNames {
		for _, name := range ranked(counts)[events.MaxNames:] {
			isBeyond[name] = true
		}
	}
	return func(name string) string {
		if isBeyond[name] {
			return events.Other
		}
		return name
	}
}
