package census

// This file decides when to look for the holders of locks and pools, and saves looking again.
//
// The holders that were found for an object are still its holders at the next census in either of two cases:
//
//   - None of them has run since.
//   - The object stood still when they were found, and has lost no waiter since: letting go wakes one.
//     That is not so for the readers that a writer waits for, of which only the last does.
//
// Otherwise the object is unknown again. A finding about an unknown object would say that no holder was
// found, where none was looked for. So while the budget allows no search, there is no verdict on it.

import (
	"context"
	"fmt"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/diagnose"
)

// A holderMemory keeps what is known of holders from one census to the next. The zero value is empty.
type holderMemory struct {
	// last is the dump of the last census, or nil.
	last *dump.Dump
	// known has those of its objects whose holders have been looked for, and whether each has stood still.
	known map[string]bool
}

// suspects are the objects whose holders are unknown.
type suspects struct {
	// still has those that have stood still.
	still   map[string]bool
	urgency urgency
}

// findHolders gives the dump of a new census the holders that are known, and looks for those of
// suspects if the budget allows. It returns the objects that stand still, and stay unexamined.
func (t *taker) findHolders(ctx context.Context, d *dump.Dump) (unexamined map[string]bool) {
	unknown := t.holders.recall(d)
	if t.Budget.allows(closerLooks, unknown.urgency) {
		var err error
		forgetHolders(d)
		t.onCredit(closerLooks, func() { err = t.series.FindHolders(ctx, func(string) {}) })
		if err == nil {
			t.holders.learn(d)
			return nil
		}
		t.holders.known, unknown.still = nil, stillObjects(d)
		if ctx.Err() == nil {
			t.tellOnce("holders failed", fmt.Sprint("the search for the holders of locks has failed: ", err))
		}
	} else if unknown.urgency == urgent {
		t.tellOnce("holders put off", "tasks wait for a lock or a pool that does not move, and the budget puts off "+
			"the search for its holders; vtdiag why does that at once")
	}
	if len(unknown.still) > 0 {
		d.Notes = append(d.Notes, "The holders of some locks or pools were not looked for.")
	}
	return unknown.still
}

// forgetHolders takes back what [holderMemory.recall] has added to d, since a reader explains only a plain look.
func forgetHolders(d *dump.Dump) {
	d.Pools = nil
	for task := range waiters(d) {
		if len(task.Wait.Holders) > 0 {
			task.Wait = new(*task.Wait)
			task.Wait.Holders = nil
		}
	}
}

// learn notes that the holders of everything in d have just been looked for.
func (m *holderMemory) learn(d *dump.Dump) {
	still := stillObjects(d)
	m.known = map[string]bool{}
	for task := range waiters(d) {
		if task.Wait.Kind.IsForHeld() {
			m.known[task.Wait.Object] = still[task.Wait.Object]
		}
	}
}

// stillObjects returns the locks and pools that have kept their waiters since the census before.
func stillObjects(d *dump.Dump) map[string]bool {
	still := map[string]bool{}
	for task := range waiters(d) {
		wait := task.Wait
		if wait.Kind.IsForHeld() && wait.Object != "" && (d.Stopped || wait.Unchanged && !wait.Advancing) {
			still[wait.Object] = true
		}
	}
	return still
}

// recall gives d, the dump of a new census, the pools and holders of the last as far as those still hold.
func (m *holderMemory) recall(d *dump.Dump) suspects {
	r := newRecollection(m, d)
	unknown := map[string]bool{}
	for task := range waiters(d) {
		if task.Wait.Kind.IsForHeld() && !r.isKnown(task) {
			unknown[task.Wait.Object] = true
		}
	}
	r.restoreJoins()
	r.restorePools(unknown)

	known, found := map[string]bool{}, suspects{still: map[string]bool{}}
	doubtful := dump.Dump{Process: d.Process}
	for task, ids := range waiters(d) {
		object := task.Wait.Object
		switch {
		case !task.Wait.Kind.IsForHeld():
		case !unknown[object]:
			known[object] = r.hasStoodStill(object)
			task.Wait = new(*task.Wait)
			task.Wait.Holders = r.lines[r.formerLine(task)].Holders
		default:
			doubtful.Unmounted = append(doubtful.Unmounted, dump.Group{Task: *task, IDs: ids})
			if r.still[object] {
				found.still[object] = true
			}
		}
	}
	if diagnose.HasSuspect(&doubtful) {
		found.urgency = leisurely
		for object := range found.still {
			if !r.hasStoodStill(object) {
				found.urgency = urgent // It has had no verdict since it came to a stop.
			}
		}
	}
	m.last, m.known = d, known
	return found
}
