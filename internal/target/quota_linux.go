package target

import (
	"cmp"
	"slices"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/proc"
)

const hiddenCgroupNote = "Its cgroup is outside vtdiag's cgroup namespace, so it is unknown whether a quota " +
	"throttles it. Run vtdiag in its container, or in the host's cgroup namespace."

// measureQuota returns what a quota does to process pid during a call of wait, or nil if it has none.
func measureQuota(pid int, wait func() error) (quota *dump.Quota, notes []string, err error) {
	k, err := proc.Open(pid)
	if err != nil {
		return nil, nil, err
	}
	defer k.Close()
	failures := k.TrackFailures()
	if k.HasHiddenCgroup() {
		notes = append(notes, hiddenCgroupNote)
	}

	began, usedBefore, before := time.Now(), k.CPUTime(), k.Quotas()
	if err := wait(); err != nil {
		return nil, nil, err
	}
	quota = tightestQuota(before, k.Quotas())
	if quota != nil {
		quota.Window, quota.Used = time.Since(began), max(k.CPUTime()-usedBefore, 0)
	}
	return quota, notes, failures.Err()
}

// tightestQuota returns the change in the quota that has throttled longest, or else in the one that allows least.
// An outer cgroup can throttle although it allows more, since others share it.
func tightestQuota(before, after []proc.Quota) *dump.Quota {
	var changes []*dump.Quota
	for _, now := range after {
		i := slices.IndexFunc(before, func(q proc.Quota) bool { return q.Dir == now.Dir })
		if i < 0 {
			continue // The quota is new, or the process has been moved.
		}
		changes = append(changes, &dump.Quota{
			Cgroup: now.Dir, Cores: now.Cores,
			Periods:          now.Periods - before[i].Periods,
			ThrottledPeriods: now.ThrottledPeriods - before[i].ThrottledPeriods,
			Throttled:        now.Throttled - before[i].Throttled,
		})
	}
	if len(changes) == 0 {
		return nil
	}
	return slices.MinFunc(changes, func(a, b *dump.Quota) int {
		return cmp.Or(cmp.Compare(b.Throttled, a.Throttled), cmp.Compare(a.Cores, b.Cores))
	})
}
