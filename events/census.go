package events

import "time"

// CensusStats are what a watch found when it last counted every task of a process.
type CensusStats struct {
	Time time.Time
	// Interval is the time from this census to the next. It grows with their cost.
	Interval time.Duration
	// Waits has the most tasks first. Sites beyond [MaxNames] are counted together as [Other].
	Waits []WaitStats
	// OldestLockWait is how long the watch has seen one task wait for a lock, at most.
	OldestLockWait time.Duration
	// Pools has those that tasks wait for.
	Pools []PoolStats
	// Throttled is the share of its periods, from 0 to 1, in which the cgroup's CPU quota has held
	// the process back since the census before. It is nil if there is no quota.
	Throttled *float64
}

// WaitStats count the tasks that have one kind of wait in one function.
type WaitStats struct {
	// Kind is as in a dump, such as "mutex" or "receive".
	Kind, Site string
	Tasks      int
}

// PoolStats describe the pools of one kind and name, taken together.
type PoolStats struct {
	// Kind is such as "database/sql". Name is the pool's own, or else the site of most of its waiters.
	Kind, Name           string
	Size, InUse, Waiting int
}
