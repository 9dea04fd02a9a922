//go:build linux

package hotspot

// A thread that needs a class which another is initializing waits on a lock of that class. Nothing leads
// from the lock to the class, so all classes that are being initialized are listed, and their locks compared.

// maxClasses bounds the walk over all loaders and their classes.
const maxClasses = 1 << 21

// A ClassAddr is the address of the JVM's struct for a class.
type ClassAddr uint64

// ClassesBeingInitialized looks at every class. That takes too long for an attempt, and needs none, since
// it only gives the addresses that [Reader.Initializer] checks. It misses classes if their list changes.
func (r *Reader) ClassesBeingInitialized() (found []ClassAddr) {
	classes, locks := &r.classes, &r.locks
	size := int(max(classes.next, classes.layoutHelper, locks.initState)) + wordSize
	budget := maxClasses
	for loader := r.readOnce(locks.loaders, wordSize).word(0); loader != 0 && budget > 0; budget-- {
		data := r.readOnce(loader, int(max(classes.firstOfLoader, locks.nextLoader))+wordSize)
		addr := data.word(classes.firstOfLoader)
		loader = data.word(locks.nextLoader)
		for ; addr != 0 && budget > 0; budget-- {
			class := r.readOnce(addr, size)
			isArray := int32(class.uint32(classes.layoutHelper)) < 0
			if !isArray && uint64(class.uint8(locks.initState)) == locks.beingInitialized {
				found = append(found, ClassAddr(addr))
			}
			addr = class.word(classes.next)
		}
	}
	return found
}

// Initializer returns the thread that is initializing a class, or zero if none is.
func (r *Reader) Initializer(class ClassAddr) ThreadAddr {
	if r.uint8(uint64(class)+r.locks.initState) != r.locks.beingInitialized {
		return 0
	}
	return ThreadAddr(r.word(uint64(class) + r.locks.initThread))
}

// ClassName returns the name of a class.
func (r *Reader) ClassName(class ClassAddr) string { return r.className(uint64(class)) }

// AwaitsClass reports whether a thread waits for the initialization of a class. futex is the one that it sleeps on.
func (r *Reader) AwaitsClass(t Thread, futex uint64, class ClassAddr) bool {
	if r.Initializer(class) == 0 {
		return false
	}
	if t.Awaiting == 0 {
		// The class has a lock of the JVM's own kind, to which the word before its initializer points.
		lock := r.word(uint64(class) + r.locks.initThread - wordSize)
		return lock != 0 && futex-lock < initMonitorSize
	}
	mirror := r.mirror(r.classAt(uint64(class)))
	for _, name := range initLockFields {
		if field, ok := r.findField(mirror.Class, name); ok {
			return r.Object(mirror.RefAt(field)).IsSame(r.MonitorObject(t.Awaiting))
		}
	}
	return false
}

// IsInitMonitor reports whether a futex is that of the JVM's own lock for initializing a class.
// The JVM's locks have a pointer to their name just after their condition variable.
func (r *Reader) IsInitMonitor(futex uint64) bool {
	const reach = 64
	for at := futex &^ (wordSize - 1); at < futex+reach && r.OK(); at += wordSize {
		name, _, err := r.native.Get(r.word(at), len(initMonitorName))
		if err == nil && string(name[:len(initMonitorName)]) == initMonitorName {
			return true
		}
	}
	return false
}
