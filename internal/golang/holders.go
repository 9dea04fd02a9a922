//go:build linux

package golang

// Naming the holders of contended locks. Package flow says what one stack holds. Around that:
//
//  1. The waits of the dump give the contended locks. Without one, nothing is read.
//  2. Every stack is unwound, and the goroutines whose frames name such a lock are examined (holds.go). So are those
//     that run. If a lock still lacks a holder, so are a few of each other stack, for locks behind an interface.
//  3. Each lock's own state is read, and then each claimant again. The claimants of a lock are named only if they
//     still hold it, and the lock admits that many. Two claimants of a mutex cancel each other.

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"strconv"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/golang/flow"
	"github.com/vtdiag/vtdiag/internal/golang/gobinary"
	"github.com/vtdiag/vtdiag/internal/render/printable"
)

// A contendedLock is a lock in the mode that keeps some waits from ending.
type contendedLock struct {
	waits []*dump.Wait
	// holders is how many the lock's own state says that it has.
	holders int
}

// listedTasks yields what the tasks of d have in common, and their ids.
func listedTasks(d *dump.Dump) iter.Seq2[*dump.Task, []uint64] {
	return func(yield func(*dump.Task, []uint64) bool) {
		for i := range d.Tasks {
			if !yield(&d.Tasks[i], []uint64{d.Tasks[i].ID}) {
				return
			}
		}
		for i := range d.Unmounted {
			if !yield(&d.Unmounted[i].Task, d.Unmounted[i].IDs) {
				return
			}
		}
	}
}

// awaitedLock returns the lock whose holders a task waits for.
func awaitedLock(task *dump.Task) (lock flow.Lock, ok bool) {
	w := task.Wait
	if w == nil || (w.Kind != dump.WaitMutex && w.Kind != dump.WaitReadLock && w.Kind != dump.WaitWriteLock) {
		return lock, false
	}
	// Only the first writer has this state. The others wait for it, as the readers do.
	if task.State == "sync.RWMutex.Lock" {
		lock.Mode = flow.Shared
	}
	addr, err := strconv.ParseUint(w.Object, 0, 64)
	lock.Addr = addr
	return lock, err == nil
}

// findHolders sets the holders of the waits for locks in d.
func (r *reader) findHolders(ctx context.Context, d *dump.Dump) error {
	locks := map[flow.Lock]*contendedLock{}
	for task := range listedTasks(d) {
		if lock, ok := awaitedLock(task); ok {
			locks[lock] = cmp.Or(locks[lock], new(contendedLock))
			locks[lock].waits = append(locks[lock].waits, task.Wait)
		}
	}
	if len(locks) == 0 {
		return nil
	}

	search := r.newHoldSearch(func(lock flow.Lock) bool { return locks[lock] != nil })
	defer search.close()
	examples, moved, err := search.scan(ctx)
	if err != nil {
		return err
	}
	missed := search.examineMoving(ctx, r.onlyListed(d, moved))
	r.countHolders(locks)
	if lacksHolders(locks, search.claimants) {
		if err := search.examineExamples(ctx, examples); err != nil {
			return err
		}
		r.countHolders(locks)
	}
	confirming, cancel := context.WithTimeout(ctx, catchingTime)
	defer cancel()
	for _, c := range search.claimants {
		search.confirm(confirming, c)
	}
	nameHolders(d, locks, search.claimants)

	if lacksHolders(locks, search.claimants) {
		d.Notes = append(d.Notes, search.limits(missed)...)
	}
	return context.Cause(ctx)
}

// limits says what was not examined. missed goroutines could not be caught.
func (h *holdSearch) limits(missed int) (notes []string) {
	if missed > 0 {
		notes = append(notes, fmt.Sprintf("The locks of %s were not examined, for want of a sample of the stack.",
			printable.Count(missed, "running task")))
	}
	if h.isCut || h.analysis.Exhausted() {
		notes = append(notes, "The search for the holders of locks reached its limit, so some tasks were not examined.")
	}
	return notes
}

// tasksByID returns the tasks of d that have the given ids. The tasks of a group share one.
func tasksByID(d *dump.Dump, ids []uint64) map[uint64]*dump.Task {
	slices.Sort(ids)
	tasks := map[uint64]*dump.Task{}
	for task, listed := range listedTasks(d) {
		for _, id := range listed {
			if _, ok := slices.BinarySearch(ids, id); ok {
				tasks[id] = task
			}
		}
	}
	return tasks
}

// onlyListed returns those of the goroutines at addrs that d lists. That leaves out the runtime's, and the agent's.
func (r *reader) onlyListed(d *dump.Dump, addrs []uint64) (listed []uint64) {
	gs := r.readGs(addrs, nil)
	var ids []uint64
	for _, g := range gs {
		ids = append(ids, g.id)
	}
	tasks := tasksByID(d, ids)
	for i, g := range gs {
		if tasks[g.id] != nil {
			listed = append(listed, addrs[i])
		}
	}
	return listed
}

// countHolders reads from each lock how many hold it.
func (r *reader) countHolders(locks map[flow.Lock]*contendedLock) {
	const lockedBit = 1
	var order []flow.Lock
	var addrs []uint64
	for lock := range locks {
		addr := lock.Addr
		if lock.Mode == flow.Shared {
			addr += rwMutexReaderWaitField
		}
		order, addrs = append(order, lock), append(addrs, addr)
	}
	r.each(addrs, gobinary.Extent{End: 4}, func(i int, data []byte) {
		n := 0
		if len(data) > 0 {
			n = fields{data: data}.int32(0)
		}
		if order[i].Mode == flow.Exclusive {
			n &= lockedBit
		}
		locks[order[i]].holders = n
	})
}

func countClaims(claimants []*claimant) map[flow.Lock]int {
	claims := map[flow.Lock]int{}
	for _, c := range claimants {
		for lock := range c.sites {
			claims[lock]++
		}
	}
	return claims
}

func lacksHolders(locks map[flow.Lock]*contendedLock, claimants []*claimant) bool {
	claims := countClaims(claimants)
	for lock, contended := range locks {
		if claims[lock] < contended.holders {
			return true
		}
	}
	return false
}

// hasLeftWait reports whether a dump shows c's task in a wait for a lock or a pool, and it is there no more.
// To name it as a holder could close a cycle that never was.
func (c *claimant) hasLeftWait(task *dump.Task) bool {
	lock, awaitsLock := awaitedLock(task)
	if awaitsLock && c.semaphore-lock.Addr > rwMutexReaderSemaphoreField { // the last semaphore in any lock
		return true
	}
	awaitsPool := task.Wait != nil && task.Wait.Kind == dump.WaitPool
	return (awaitsLock || awaitsPool) && !slices.Equal(task.Stack, c.trace.stack)
}

// nameHolders adds the claimants to the waits for their locks, where the lock and the dump agree with them.
func nameHolders(d *dump.Dump, locks map[flow.Lock]*contendedLock, claimants []*claimant) {
	slices.SortFunc(claimants, func(a, b *claimant) int { return cmp.Compare(a.g.id, b.g.id) })
	var ids []uint64
	for _, c := range claimants {
		ids = append(ids, c.g.id)
	}
	tasks, claims := tasksByID(d, ids), countClaims(claimants)
	holders := map[flow.Lock][]dump.Holder{}
	for _, c := range claimants {
		if task := tasks[c.g.id]; task == nil || c.hasLeftWait(task) {
			continue
		}
		for lock, site := range c.sites {
			if claims[lock] <= locks[lock].holders {
				holders[lock] = append(holders[lock], dump.Holder{Task: c.g.id, Inferred: true, Site: site})
			}
		}
	}
	for lock, contended := range locks {
		for _, wait := range contended.waits {
			wait.Holders = holders[lock]
		}
	}
}
