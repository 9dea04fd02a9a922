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

// A usage is what the kernel says, at one moment, of a process's chance to run.
type usage struct {
	time   time.Time
	used   time.Duration
	quotas []proc.Quota
	// isStopped says that a signal or a debugger has stopped every thread.
	isStopped bool
	notes     []string
}

func readUsage(pid int) (usage, error) {
	k, err := proc.Open(pid)
	if err != nil {
		return usage{}, err
	}
	defer k.Close()
	failures := k.TrackFailures()
	u := usage{time: time.Now(), quotas: k.Quotas(), isStopped: isStopped(k)}
	if len(u.quotas) > 0 {
		u.used = k.CPUTime()
	}
	if k.HasHiddenCgroup() {
		u.notes = append(u.notes, hiddenCgroupNote)
	}
	return u, failures.Err()
}

func isStopped(k *proc.Process) bool {
	if k.ThreadState(k.PID) != proc.Stopped {
		return false // That saves listing the threads.
	}
	canRun := func(tid int) bool { return k.ThreadState(tid) != proc.Stopped }
	return !slices.ContainsFunc(k.TIDs(), canRun)
}

// quotaSince returns what a quota has done to the process since an earlier reading, or nil if it has none.
func (u usage) quotaSince(before usage) *dump.Quota {
	quota := tightestQuota(before.quotas, u.quotas)
	if quota != nil {
		quota.Window, quota.Used = u.time.Sub(before.time), max(u.used-before.used, 0)
	}
	return quota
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
