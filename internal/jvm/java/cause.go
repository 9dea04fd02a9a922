package java

import (
	"cmp"
	"slices"
	"strings"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
)

// A Cause is what a stack tells of a wait. It is zero for a thread that does not wait.
type Cause struct {
	Kind   dump.WaitKind
	Detail string
	Via    Subject
}

// A Subject says what stands for the thing that a thread waits for. It is zero if nothing does.
type Subject int

// The subjects.
const (
	ViaBlocker Subject = iota + 1 // the object given to LockSupport.park, which the collector may move
	ViaMonitor
	ViaClass
	ViaSocket
	ViaRequest // the socket of a request, which another thread sends and reads
)

// These are details of waits, by which a reader knows how to find their holders.
const (
	ThreadJoin    = "Thread.join"
	FutureJoin    = "Future"
	ReadWriteLock = "ReentrantReadWriteLock"
	HikariPool    = "HikariCP"
	SemaphorePool = "Semaphore"
)

// These are functions whose frames refer to what a thread waits for.
const (
	PollFunction   = "sun.nio.ch.Poller.poll"
	SendFunction   = "jdk.internal.net.http.HttpClientImpl.send"
	BorrowFunction = "com.zaxxer.hikari.util.ConcurrentBag.borrow"
)

const (
	concurrent = "java.util.concurrent."
	locks      = concurrent + "locks."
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
	return slices.ContainsFunc(p, func(f events.Frame) bool { return HasAnyPrefix(f.Function, prefixes...) })
}

// endsIn is like has, for the innermost function.
func (p callPath) endsIn(prefixes ...string) bool { return p[:min(len(p), 1)].has(prefixes...) }

// HasAnyPrefix reports whether s begins with one of the prefixes.
func HasAnyPrefix(s string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(s, prefix) })
}

// CauseOf tells why a task with this stack waits, unless that is to enter a monitor or for a class.
func CauseOf(stack events.Stack) Cause {
	switch path := pathOf(stack); {
	case path.endsIn("java.lang.Object.wait") && path.has("java.lang.Thread.join"):
		return Cause{Kind: dump.WaitJoin, Detail: ThreadJoin, Via: ViaMonitor}
	case path.endsIn("java.lang.Object.wait"):
		return Cause{Kind: dump.WaitCondition, Detail: "Object.wait", Via: ViaMonitor}
	case path.has(locks + "LockSupport.park"):
		return causeOfPark(path)
	case path.has("java.lang.Thread.sleep"):
		return Cause{Kind: dump.WaitSleep}
	case path.endsIn("sun.nio.ch.Net.", "sun.nio.ch.SocketDispatcher.", "sun.nio.ch.EPoll.wait",
		"sun.nio.ch.Datagram", "sun.nio.ch.UnixDomainSockets."):
		return causeOfNetwork(path)
	case path.endsIn("java.net.SocketInputStream.", "java.net.SocketOutputStream.", "java.net.PlainSocketImpl.",
		"sun.nio.ch.EPollArrayWrapper.epollWait"): // These are in the dumps of older JDKs.
		return causeOfNetwork(path)
	default:
		return Cause{}
	}
}

func causeOfPark(path callPath) Cause {
	on := func(kind dump.WaitKind, detail string) Cause {
		return Cause{Kind: kind, Detail: detail, Via: ViaBlocker}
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
		return on(dump.WaitReadLock, ReadWriteLock)
	case path.has(locks + "ReentrantReadWriteLock$WriteLock."):
		return on(dump.WaitWriteLock, ReadWriteLock)
	case path.has(locks + "StampedLock.acquireRead"):
		return on(dump.WaitReadLock, "StampedLock")
	case path.has(locks + "StampedLock.acquireWrite"):
		return on(dump.WaitWriteLock, "StampedLock")
	case path.has(BorrowFunction):
		return on(dump.WaitPool, HikariPool)
	case path.has(concurrent+"Semaphore.acquire", concurrent+"Semaphore.tryAcquire"):
		return on(dump.WaitPool, SemaphorePool)
	case path.has(PollFunction):
		return causeOfNetwork(path)
	case path.has(SendFunction):
		return Cause{Kind: dump.WaitNetwork, Detail: "HttpClient.send", Via: ViaRequest}
	case path.has("java.lang.VirtualThread.joinNanos"):
		return on(dump.WaitJoin, ThreadJoin)
	case path.has(concurrent + "FutureTask.awaitDone"):
		return on(dump.WaitJoin, FutureJoin)
	case path.has(concurrent + "CompletableFuture$Signaller."): // Its blocker is the waiter's own.
		return Cause{Kind: dump.WaitJoin, Detail: "CompletableFuture"}
	case path.has(concurrent + "ForkJoinTask.awaitDone"):
		return Cause{Kind: dump.WaitJoin, Detail: "ForkJoinTask"}
	case path.has("jdk.internal.misc.ThreadFlock.awaitAll"):
		return Cause{Kind: dump.WaitGroup, Detail: ScopeName}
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
		if isConcurrent && !HasAnyPrefix(name, "locks.", "ForkJoinPool.") {
			return name
		}
	}
	return ""
}

func (p callPath) accepts() bool {
	return p.has("sun.nio.ch.NioSocketImpl.accept", "sun.nio.ch.ServerSocketChannelImpl.accept",
		"sun.nio.ch.ServerSocketChannelImpl.blockingAccept", "java.net.PlainSocketImpl.socketAccept")
}

func causeOfNetwork(path callPath) Cause {
	switch {
	case path.accepts():
		return Cause{Kind: dump.WaitNetwork, Detail: "a client to connect"}
	case path.has("sun.nio.ch.NioSocketImpl.", "sun.nio.ch.SocketChannelImpl."):
		return Cause{Kind: dump.WaitNetwork, Detail: "a socket", Via: ViaSocket}
	default:
		return Cause{Kind: dump.WaitNetwork}
	}
}
