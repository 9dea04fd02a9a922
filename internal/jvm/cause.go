//go:build linux

package jvm

import (
	"cmp"
	"slices"
	"strings"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/jvm/java"
)

// A cause is what the tasks that wait in one way have in common. It is zero for a task that does not wait.
type cause struct {
	kind   dump.WaitKind
	detail string
	peer   string
	via    subject
}

// A subject says what stands for the thing that a task waits for. It is zero if nothing does.
type subject int

const (
	// viaBlocker is the object that the thread has given to LockSupport.park, which the collector may move.
	viaBlocker subject = iota + 1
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
func causeOf(stack events.Stack) cause {
	switch path := pathOf(stack); {
	case path.endsIn("java.lang.Object.wait") && path.has("java.lang.Thread.join"):
		return cause{kind: dump.WaitJoin, detail: threadJoin, via: viaMonitor}
	case path.endsIn("java.lang.Object.wait"):
		return cause{kind: dump.WaitCondition, detail: "Object.wait", via: viaMonitor}
	case path.has(locks + "LockSupport.park"):
		return causeOfPark(path)
	case path.has("java.lang.Thread.sleep"):
		return cause{kind: dump.WaitSleep}
	case path.endsIn("sun.nio.ch.Net.", "sun.nio.ch.SocketDispatcher.", "sun.nio.ch.EPoll.wait",
		"sun.nio.ch.Datagram", "sun.nio.ch.UnixDomainSockets."):
		return causeOfNetwork(path)
	default:
		return cause{}
	}
}

func causeOfPark(path callPath) cause {
	on := func(kind dump.WaitKind, detail string) cause {
		return cause{kind: kind, detail: detail, via: viaBlocker}
	}
	inCondition := path.has(locks+"AbstractQueuedSynchronizer$ConditionObject.",
		locks+"AbstractQueuedLongSynchronizer$ConditionObject.")
	inQueue := path.has(locks+"AbstractQueuedSynchronizer.acquire", locks+"AbstractQueuedLongSynchronizer.acquire")
	// The calls of pools, queues and sockets take locks too, so those come first.
	switch {
	case path.accepts(): // Of the threads that accept on one socket, all but one wait for its lock.
		return causeOfNetwork(path)
	case path.has(locks+"ReentrantLock.lock", locks+"ReentrantLock.tryLock"):
		return on(dump.WaitMutex, "ReentrantLock")
	case inCondition && inQueue:
		return on(dump.WaitMutex, "the lock of a Condition")
	case path.has(locks + "ReentrantReadWriteLock$ReadLock."):
		return on(dump.WaitReadLock, readWriteLock)
	case path.has(locks + "ReentrantReadWriteLock$WriteLock."):
		return on(dump.WaitWriteLock, readWriteLock)
	case path.has(locks + "StampedLock.acquireRead"):
		return on(dump.WaitReadLock, "StampedLock")
	case path.has(locks + "StampedLock.acquireWrite"):
		return on(dump.WaitWriteLock, "StampedLock")
	}
	for _, pool := range poolKinds {
		if path.has(pool.waitsIn...) {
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
	case path.has(futureTaskClass + ".awaitDone"):
		return on(dump.WaitJoin, futureJoin)
	case path.has(concurrent + "CompletableFuture$Signaller."): // Its blocker is the waiter's own.
		return cause{kind: dump.WaitJoin, detail: "CompletableFuture"}
	case path.has(concurrent + "ForkJoinTask.awaitDone"):
		return cause{kind: dump.WaitJoin, detail: "ForkJoinTask"}
	case path.has("jdk.internal.misc.ThreadFlock.awaitAll"):
		return cause{kind: dump.WaitGroup, detail: java.ScopeName}
	case path.has(concurrent + "CountDownLatch.await"):
		return on(dump.WaitGroup, "CountDownLatch")
	case inCondition:
		return on(dump.WaitCondition, cmp.Or(path.collection(), "Condition.await"))
	default:
		return on(dump.WaitOther, cmp.Or(path.collection(), "LockSupport.park"))
	}
}

// collection returns the innermost call of a class of java.util.concurrent that is no lock,
// such as "LinkedBlockingQueue.take", or "".
func (p callPath) collection() string {
	for _, f := range p {
		name, isConcurrent := strings.CutPrefix(f.Function, concurrent)
		if isConcurrent && !hasAnyPrefix(name, "locks.", "ForkJoinPool.") {
			return name
		}
	}
	return ""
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
