//go:build linux

package jvm

import (
	"slices"
	"strings"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/jvm/hotspot"
)

// A cause is what the tasks that wait in one way have in common. It is zero for a task that does not wait.
type cause struct {
	kind   dump.WaitKind
	detail string
	peer   string
	via    subject
}

// A subject says what stands for the thing that a task waits for.
type subject int

const (
	noSubject subject = iota
	// viaBlocker is the object that the thread has given to LockSupport.park, which the collector may move.
	viaBlocker
	viaMonitor
	viaClass
	viaSocket
	// viaRequest is the socket of a request, which another thread sends and reads.
	viaRequest
)

// groupsByObject reports whether the waiters of each object are a group of their own, which can have holders.
func (c cause) groupsByObject() bool {
	switch c.kind {
	case dump.WaitMutex, dump.WaitReadLock, dump.WaitWriteLock, dump.WaitMonitor, dump.WaitClassInit, dump.WaitPool:
		return true
	default:
		return false
	}
}

const (
	concurrent = "java.util.concurrent."
	locks      = concurrent + "locks."

	readWriteSyncClass = locks + "ReentrantReadWriteLock$Sync"
	futureTaskClass    = concurrent + "FutureTask"
	pollFunction       = "sun.nio.ch.Poller.poll"

	// These are details of waits, by which Explain knows how to find their holders.
	threadJoin, futureJoin, readWriteLock = "Thread.join", "Future", "ReentrantReadWriteLock"
)

// A callPath is the calls in which a task waits: those within the JDK, innermost first, and the one that made them.
type callPath events.Stack

func pathOf(stack events.Stack) callPath {
	i := slices.IndexFunc(stack, func(f events.Frame) bool { return f.Kind != events.RuntimeFrame })
	if i < 0 {
		return callPath(stack)
	}
	return callPath(stack[:i+1])
}

// has reports whether a function on the path begins with one of the prefixes.
func (p callPath) has(prefixes ...string) bool {
	return slices.ContainsFunc(p, func(f events.Frame) bool { return hasAnyPrefix(f.Function, prefixes...) })
}

// endsIn is like has, for the innermost function.
func (p callPath) endsIn(prefixes ...string) bool { return p[:min(len(p), 1)].has(prefixes...) }

func hasAnyPrefix(s string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(s, prefix) })
}

// causeOf tells why a task with this stack waits, unless that is to enter a monitor or for a class.
func causeOf(stack events.Stack, blocker hotspot.Object) cause {
	switch path := pathOf(stack); {
	case path.endsIn("java.lang.Object.wait") && path.has("java.lang.Thread.join"):
		return cause{kind: dump.WaitJoin, detail: threadJoin, via: viaMonitor}
	case path.endsIn("java.lang.Object.wait"):
		return cause{kind: dump.WaitCondition, detail: "Object.wait", via: viaMonitor}
	case path.has(locks + "LockSupport.park"):
		return causeOfPark(path, blocker)
	case path.has("java.lang.Thread.sleep"):
		return cause{kind: dump.WaitSleep}
	case path.endsIn("sun.nio.ch.Net.", "sun.nio.ch.SocketDispatcher.", "sun.nio.ch.EPoll.wait",
		"sun.nio.ch.Datagram", "sun.nio.ch.UnixDomainSockets."):
		return causeOfNetwork(path)
	default:
		return cause{}
	}
}

func causeOfPark(path callPath, blocker hotspot.Object) cause {
	on := func(kind dump.WaitKind, detail string) cause {
		return cause{kind: kind, detail: detail, via: viaBlocker}
	}
	// The calls of a pool take locks too, and a condition takes its lock again, so the blocker comes first.
	switch {
	case path.accepts(): // Of the threads that accept on one socket, all but one wait for its lock.
		return causeOfNetwork(path)
	case blocker.Extends(locks + "ReentrantLock$Sync"):
		return on(dump.WaitMutex, "ReentrantLock")
	case blocker.Extends(readWriteSyncClass) && path.has(locks+"ReentrantReadWriteLock$ReadLock."):
		return on(dump.WaitReadLock, readWriteLock)
	case blocker.Extends(readWriteSyncClass):
		return on(dump.WaitWriteLock, readWriteLock)
	case path.has(locks + "StampedLock.acquireRead"):
		return on(dump.WaitReadLock, "StampedLock")
	case path.has(locks + "StampedLock.acquireWrite"):
		return on(dump.WaitWriteLock, "StampedLock")
	}
	for _, pool := range poolKinds {
		if path.has(pool.waitsIn...) && !blocker.IsNull() {
			return on(dump.WaitPool, pool.name)
		}
	}
	switch {
	case path.has(pollFunction):
		return causeOfNetwork(path)
	case path.has(sendFunction):
		return cause{kind: dump.WaitNetwork, detail: "HttpClient.send", via: viaRequest}
	case path.has("java.lang.VirtualThread.joinNanos"):
		return on(dump.WaitJoin, threadJoin)
	case blocker.Extends(futureTaskClass):
		return on(dump.WaitJoin, futureJoin)
	case path.has(concurrent + "CompletableFuture."): // Its blocker is the waiter's own.
		return cause{kind: dump.WaitJoin, detail: "CompletableFuture"}
	case path.has(concurrent + "ForkJoinTask.awaitDone"):
		return cause{kind: dump.WaitJoin, detail: "ForkJoinTask"}
	case path.has("jdk.internal.misc.ThreadFlock."):
		return cause{kind: dump.WaitGroup, detail: "StructuredTaskScope"}
	case blocker.Extends(concurrent + "CountDownLatch$Sync"):
		return on(dump.WaitGroup, "CountDownLatch")
	case path.has(locks+"AbstractQueuedSynchronizer$ConditionObject.",
		locks+"AbstractQueuedLongSynchronizer$ConditionObject."):
		return on(dump.WaitCondition, path.conditionsUser())
	case blocker.IsNull():
		return cause{kind: dump.WaitOther, detail: "LockSupport.park"}
	default:
		return on(dump.WaitOther, blocker.Class.Name)
	}
}

// conditionsUser returns the call of the JDK that awaits a condition, such as "LinkedBlockingQueue.take".
func (p callPath) conditionsUser() string {
	for _, f := range p {
		name, isConcurrent := strings.CutPrefix(f.Function, concurrent)
		if isConcurrent && !hasAnyPrefix(name, "locks.", "ForkJoinPool.") {
			return name
		}
	}
	return "Condition.await"
}

func (p callPath) accepts() bool {
	return p.has("sun.nio.ch.NioSocketImpl.accept", "sun.nio.ch.ServerSocketChannelImpl.accept",
		"sun.nio.ch.ServerSocketChannelImpl.blockingAccept")
}

func causeOfNetwork(path callPath) cause {
	switch {
	case path.accepts():
		return cause{kind: dump.WaitNetwork, detail: "a client to connect"}
	case path.has("sun.nio.ch.NioSocketImpl.", "sun.nio.ch.SocketChannelImpl."):
		return cause{kind: dump.WaitNetwork, detail: "a socket", via: viaSocket}
	default:
		return cause{kind: dump.WaitNetwork}
	}
}
