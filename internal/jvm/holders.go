//go:build linux

package jvm

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/jvm/hotspot"
)

// answer reads who holds what a question is about.
func (r *reader) answer(q *question, s *search) answer {
	// A monitor and a class are named by their addresses, which hold while a task waits there.
	address, _ := strconv.ParseUint(q.object, 0, 64)
	waiters := r.waitersOf(q, s)
	switch q.kind {
	case dump.WaitMonitor:
		isWaiting := func(at place) bool { return r.monitorAwaitedBy(at) == hotspot.Monitor(address) }
		if !slices.ContainsFunc(waiters, isWaiting) {
			return answer{hasLostWaiters: true}
		}
		return r.answerMonitor(hotspot.Monitor(address), s)
	case dump.WaitClassInit:
		return r.answerClass(hotspot.ClassAddr(address), q.detail, s)
	case dump.WaitJoin:
		return r.heldBy(r.joinedBy(waiters[0], s))
	}
	blocker := r.blockerOfMost(waiters)
	switch {
	case blocker.IsNull():
		return answer{hasLostWaiters: true}
	case q.kind == dump.WaitPool:
		return answer{pool: r.readPoolOf(q, blocker, waiters)}
	default:
		return r.answerLock(q.kind, blocker)
	}
}

// waitersOf finds the waiters of a question. One that has gone on has a null task.
func (r *reader) waitersOf(q *question, s *search) (waiters []place) {
	for _, w := range q.waiters {
		waiters = append(waiters, r.stillAt(s.find(r, w.id), w.stack))
	}
	return waiters
}

// heldBy returns the answer that a thread, which may be null, is the only holder.
func (r *reader) heldBy(thread hotspot.Object) answer {
	id := r.idOf(thread)
	if id == 0 {
		return answer{}
	}
	return answer{holders: []dump.Holder{{Task: id}}, owner: hotspot.Owner{ID: id}}
}

// answerLock is for the locks of java.util.concurrent. A StampedLock does not record its holders.
func (r *reader) answerLock(kind dump.WaitKind, sync hotspot.Object) answer {
	owner := r.Instance(followIfThere(sync, "exclusiveOwnerThread").Ref, r.jdk.thread)
	switch {
	case !owner.IsNull():
		a := r.heldBy(owner)
		if r.hasEnded(owner) {
			a.endedOwner = r.idOf(owner)
		}
		return a
	case !sync.Extends(readWriteSyncClass), kind == dump.WaitWriteLock: // Readers are found later (shares.go).
		return answer{}
	}
	// A reader lets the writer that is first in the queue go before it.
	if first := sync.Follow("head", "next"); !first.IsNull() && strings.HasSuffix(first.Class.Name, "$ExclusiveNode") {
		return r.heldBy(first.Follow("waiter"))
	}
	return answer{}
}

func (r *reader) hasEnded(thread hotspot.Object) bool {
	if thread.Class == r.jdk.virtualThread {
		return r.jdk.stateOf(thread).place == gone
	}
	return thread.Long(thread.Field("eetop")) == 0
}

// monitorAwaitedBy returns the monitor that a task waits to enter, or waits on, or zero.
func (r *reader) monitorAwaitedBy(at place) hotspot.Monitor {
	switch {
	case at.thread != nil:
		return cmp.Or(at.thread.Entering, at.thread.Awaiting)
	case r.isUnmounted(at):
		return r.monitorOfUnmounted(at.task)
	default:
		return 0
	}
}

func (r *reader) answerMonitor(m hotspot.Monitor, s *search) answer {
	a, object := answer{owner: r.OwnerOf(m)}, r.MonitorObject(m)
	id := a.owner.ID
	if a.owner != (hotspot.Owner{}) && id == 0 {
		id = r.findOwner(a.owner, object, s)
		a.isUnknown = id == 0
	}
	if id != 0 {
		a.owner = hotspot.Owner{ID: id}
		a.holders = []dump.Holder{{Task: id, Site: r.siteOfLock(s.find(r, id), object)}}
	}
	return a
}

// findOwner returns the id of the task that holds the monitor of an object, or zero unless exactly one seems to.
func (r *reader) findOwner(owner hotspot.Owner, object hotspot.Object, s *search) uint64 {
	var ids []uint64
	addrs := r.Threads(nil)
	r.PrefetchThreads(addrs)
	for _, addr := range addrs {
		if (owner.IsAnonymous && r.HasLocked(addr, object)) || (!owner.IsAnonymous && r.Thread(addr).Has(owner.Address)) {
			ids = append(ids, r.idOf(r.currentOn(r.Thread(addr))))
		}
	}
	for _, l := range s.byClue[clue{lock: object.LockHint()}] {
		at := r.find(l)
		if owner.IsAnonymous && r.isUnmounted(at) && slices.ContainsFunc(r.FrozenLocks(r.framesOf(at.task)), object.IsSame) {
			ids = append(ids, l.id)
		}
	}
	if len(ids) != 1 {
		return 0
	}
	return ids[0]
}

// siteOfLock returns where a task has taken the monitor of an object, or zero if its frames do not tell.
func (r *reader) siteOfLock(holder place, object hotspot.Object) (site events.Frame) {
	if !r.OK() {
		return events.Frame{}
	}
	for _, call := range r.callsOf(holder, func(string) bool { return true }) {
		if line, isLocked := call.LockedAt(object); isLocked { // The outermost was the first.
			site = call.Frame
			site.Line, site.Monitors = line, 0
		}
	}
	if r.TakeFault() != nil {
		return events.Frame{}
	}
	return site
}

func (r *reader) answerClass(class hotspot.ClassAddr, name string, s *search) answer {
	addr := r.Initializer(class)
	if addr == 0 {
		return answer{}
	}
	a := r.heldBy(r.currentOn(r.Thread(addr)))
	calls := r.callsOf(s.find(r, a.owner.ID), func(function string) bool { return function == name+".<clinit>" })
	if len(calls) > 0 && len(a.holders) > 0 {
		a.holders[0].Site = calls[0].Frame
		a.holders[0].Site.Monitors = 0
	}
	return a
}

// joinedBy returns the thread whose end a task waits for, or null.
func (r *reader) joinedBy(joiner place, s *search) hotspot.Object {
	// The joiner of a platform thread waits on that thread's monitor.
	if m := r.monitorAwaitedBy(joiner); m != 0 {
		return r.Instance(r.MonitorObject(m).Ref, r.jdk.thread)
	}
	blocker := r.Object(joiner.task.RefAt(r.jdk.parkBlocker))
	if blocker.Extends(futureTaskClass) {
		return blocker.Follow("runner")
	}
	for _, l := range s.byClue[clue{joiner: r.idOf(joiner.task)}] {
		if joined := r.find(l).task; joined.Follow("termination", "sync").IsSame(blocker) {
			return joined
		}
	}
	return r.Object(0)
}
