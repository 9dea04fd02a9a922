//go:build linux

package hotspot

import "slices"

// An object whose lock is contended has a monitor: a struct outside the heap, which stays where it is
// while threads wait at it. The monitor names its owner in one of three ways:
//
//   - From JDK 24, by the id of the java.lang.Thread.
//   - Before, by the address of the platform thread, or an address in its stack.
//   - Not at all, if the owner locked the object before it had a monitor. The object is then on the owner's
//     stack of locks, which is in its platform thread, or in its newest chunk while it is unmounted.

// A Monitor is the address of the JVM's struct for the lock of an object.
type Monitor uint64

// MonitorObject returns the object that a monitor belongs to.
func (r *Reader) MonitorObject(m Monitor) Object {
	return r.Object(r.Resolve(Handle(r.word(uint64(m) + r.threads.monitorObject))))
}

// MonitorOfWaiter returns the monitor at which an unmounted task waits, given its field objectWaiter.
func (r *Reader) MonitorOfWaiter(waiter uint64) Monitor {
	if r.word(waiter+waiterTask) == 0 {
		r.Failf("the waiter at %#x is no virtual thread's", waiter)
	}
	return Monitor(r.word(waiter + waiterMonitor))
}

// PrefetchWaiters copies what [Reader.MonitorOfWaiter] reads for prefetched tasks, in few system calls.
func (r *Reader) PrefetchWaiters(tasks []Ref, waiter Field) {
	for _, ref := range tasks {
		data, _ := r.objects.Peek(uint64(ref)+uint64(waiter), wordSize)
		r.native.Want(block(data).word(0), waiterMonitor+wordSize)
	}
	r.check(r.native.Fetch())
}

// An Owner is what a monitor says of the thread that holds it. It is zero if none does.
type Owner struct {
	// ID is that of a java.lang.Thread.
	ID uint64
	// Address is one for which [Thread.Has] is true.
	Address uint64
	// IsAnonymous says that the owner must be looked for, with [Reader.HasLocked] and [Reader.FrozenLocks].
	IsAnonymous bool
}

// OwnerOf returns the owner of a monitor.
func (r *Reader) OwnerOf(m Monitor) Owner {
	l := &r.locks
	switch owner := r.word(uint64(m) + l.owner); {
	case owner == 0, owner == deflatingOwner:
		return Owner{}
	case owner == anonymousOwner && l.stackLocker != 0 && r.word(uint64(m)+l.stackLocker) != 0:
		return Owner{Address: r.word(uint64(m) + l.stackLocker)}
	case owner == anonymousOwner:
		return Owner{IsAnonymous: true}
	case l.ownerIsID:
		return Owner{ID: owner}
	default:
		return Owner{Address: owner}
	}
}

// Has reports whether addr is that of the thread, or lies in its stack.
func (t Thread) Has(addr uint64) bool { return addr == uint64(t.Addr) || t.stack.contains(addr) }

// HasLocked reports whether an object is on the stack of locks of a platform thread, or of the task mounted on it.
func (r *Reader) HasLocked(t ThreadAddr, o Object) bool {
	const capacity = 8
	base, top := uint64(t)+r.locks.lockStackBase, uint64(t)+r.uint32(uint64(t)+r.locks.lockStackTop)
	for addr := base; addr < min(top, base+capacity*wordSize); addr += wordSize {
		if slices.ContainsFunc(r.objectsInSlot(r.word(addr), plainSlots), o.IsSame) {
			return true
		}
	}
	return false
}

// FrozenLocks returns the objects on the stack of locks of an unmounted task, from JDK 24.
func (r *Reader) FrozenLocks(task Task) (locked []Object) {
	chunk := r.chunk(task.Tail)
	field, ok := r.findField(chunk.Class, "lockStackSize")
	count := int(chunk.data.uint8(uint64(field)))
	if !ok || count == 0 {
		return nil
	}
	slots := chunk.part(chunk.Class.Size, count*wordSize)
	for i := range uint64(count) {
		locked = append(locked, r.objectsInSlot(slots.word(i*wordSize), r.slotFormatOf(chunk))...)
	}
	return locked
}

// LockHint returns a number that stays the same while an object has a monitor, wherever
// the object moves. Few other objects have the same. It is zero if the object has no monitor.
func (o Object) LockHint() uint64 {
	if mark := o.data.word(0); mark&lockBits == monitorBits {
		return mark &^ ageBits
	}
	return 0
}
