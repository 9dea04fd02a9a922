package owners

// A Record says who holds and who waits for each lock of a program. Tasks are goroutines, by their ids.
type Record struct {
	// Waits has, for each task that is in a lock's queue or just woken from it, the holds that it waits behind.
	Waits map[uint64]Access
	// Holds has those of tasks that have ended too.
	Holds map[Access][]Hold
}

// An Access is one way to hold one lock. Its Role is [HoldsMutex] or [HoldsRead].
type Access struct {
	Lock uint64
	Role Role
}

// A Hold lasts from the end of a call of Lock until the lock is released.
type Hold struct {
	Task uint64
	// Calls has the innermost return addresses at the time it began, and then zeros.
	Calls [4]uint64
}

// Blockers returns the holds that a task waits behind.
func (r Record) Blockers(task uint64) []Hold {
	return r.Holds[r.Waits[task]]
}

// IsContended reports whether any task waits behind a hold.
func (r Record) IsContended() bool {
	for task := range r.Waits {
		if len(r.Blockers(task)) > 0 {
			return true
		}
	}
	return false
}

// Deadlocked returns the tasks that are on a cycle of waits and holds.
func (r Record) Deadlocked() map[uint64]bool {
	onCycle := map[uint64]bool{}
	for task := range r.Waits {
		behind := map[uint64]bool{}
		r.addBlockers(behind, task)
		if behind[task] {
			onCycle[task] = true
		}
	}
	return onCycle
}

// addBlockers adds to set the tasks that task waits behind, directly or through others.
func (r Record) addBlockers(set map[uint64]bool, task uint64) {
	for _, hold := range r.Blockers(task) {
		if !set[hold.Task] {
			set[hold.Task] = true
			r.addBlockers(set, hold.Task)
		}
	}
}
