package dump

import "time"

// CPU says what kept a process's tasks from computing between two looks.
type CPU struct {
	// Quota is nil unless a cgroup limits the process's CPU time.
	Quota *Quota `json:"quota,omitempty"`
	// Hogs are the ids of the tasks that kept their carriers and computed, while
	// no carrier changed its task and others waited for one.
	Hogs []uint64 `json:"hogs,omitempty"`
}

// A Quota is a cgroup's limit on CPU time, and its effect between two looks. Of nested
// cgroups it is the one that was throttled longest, or else the one that allows least.
type Quota struct {
	// Cgroup is the folder that has the setting.
	Cgroup string `json:"cgroup"`
	// Cores is how many CPUs the cgroup may keep busy, such as 0.5.
	Cores float64 `json:"cores"`
	// Window is the time over which the other fields were measured.
	Window time.Duration `json:"window_ns"`
	// Used is the CPU time of this process. Others may share the quota.
	Used time.Duration `json:"used_ns"`
	// Periods counts the quota's periods in which the cgroup had work. They usually last 100 ms.
	Periods int `json:"periods"`
	// ThrottledPeriods counts those in which it used up the quota, and had to wait for the next.
	ThrottledPeriods int `json:"throttled_periods"`
	// Throttled is the time of those waits, added up over the CPUs.
	Throttled time.Duration `json:"throttled_ns"`
}
