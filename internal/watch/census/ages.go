package census

import (
	"math/bits"
	"time"

	"github.com/vtdiag/vtdiag/dump"
)

// ages dates the waits whose ages matter to a rule: those for locks, pools and peers. The zero value is empty.
type ages struct {
	// seen has, for each such wait of the last census, how long it had been seen to last by then.
	seen map[uint64]time.Duration
	last time.Time
	// oldestLockWait is the most of those among the waits for locks.
	oldestLockWait time.Duration
}

func isDated(wait *dump.Wait) bool { return wait.Kind.IsForHeld() || wait.Peer != "" }

// record takes the dump of a census, and raises the age of each wait to what the censuses have seen of it.
func (a *ages) record(d *dump.Dump, now time.Time) {
	seen := make(map[uint64]time.Duration, len(a.seen))
	a.oldestLockWait = 0
	for task, ids := range waiters(d) {
		if !isDated(task.Wait) || !task.Wait.Unchanged {
			continue
		}
		for _, id := range ids {
			age := a.seen[id] + now.Sub(a.last)
			seen[id] = age
			if isLock(task.Wait.Kind) {
				a.oldestLockWait = max(a.oldestLockWait, age)
			}
		}
	}
	a.seen, a.last = seen, now

	// The tasks of a group share one age, which is that of the youngest. So that this is
	// at least half of each one's own, they are grouped by powers of two.
	regroup(d, isDated, func(task uint64) int { return bits.Len64(uint64(seen[task])) })
	for task, ids := range waiters(d) {
		youngest := seen[ids[0]]
		if youngest == 0 {
			continue
		}
		for _, id := range ids {
			youngest = min(youngest, seen[id])
		}
		task.Wait = new(*task.Wait)
		task.Wait.Age = max(task.Wait.Age, youngest)
	}
}
