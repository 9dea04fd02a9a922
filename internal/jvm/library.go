//go:build linux

package jvm

import "github.com/vtdiag/vtdiag/internal/jvm/hotspot"

const (
	virtualThreadClass = "java.lang.VirtualThread"
	// workerClass is that of the threads of the JDK's own scheduler.
	workerClass = "jdk.internal.misc.CarrierThread"
)

// A library has the JDK's classes and fields that are read for each thread. Others are looked up by name.
type library struct {
	thread, virtualThread, continuation, node *hotspot.Class
	// These are fields of Thread. mounted is the continuation that a platform thread runs.
	id, name, mounted, container, scopes, parkBlocker hotspot.Field
	// These are fields of VirtualThread. waiter is zero before JDK 24.
	state, ownContinuation, termination, waiter hotspot.Field
	// tail is a field of Continuation, and text one of String.
	tail, text hotspot.Field
	// These are fields of ConcurrentHashMap.Node.
	hash, key, next hotspot.Field

	// states has the meaning of each value of the field state, whose numbers differ by release.
	states [maxStates]taskState
}

// A taskState is what the state of a virtual thread says about it.
type taskState struct {
	// word is the name of its java.lang.Thread.State, unless it is on a carrier.
	word  string
	place whereabouts
	// isEntering says that it has unmounted at a monitor.
	isEntering bool
}

// whereabouts say where the frames of a virtual thread are.
type whereabouts int

const (
	// onCarrier includes a task that is being mounted or unmounted.
	onCarrier whereabouts = iota
	parkedOnCarrier
	inHeap
	notStarted
	gone
)

const (
	runnable = "RUNNABLE"
	// maxStates is the first value of the flags above a state, such as that a debugger has suspended the task.
	maxStates = 1 << 8
)

// taskStates are by the names of VirtualThread's constants. A release may lack some.
// All others are states of a task that is mounted, or is about to unmount.
var taskStates = map[string]taskState{
	"NEW":          {place: gone},
	"TERMINATED":   {place: gone},
	"STARTED":      {word: runnable, place: notStarted},
	"PINNED":       {word: "WAITING", place: parkedOnCarrier},
	"TIMED_PINNED": {word: "TIMED_WAITING", place: parkedOnCarrier},
	"RUNNABLE":     {word: runnable, place: inHeap},
	"UNPARKED":     {word: runnable, place: inHeap},
	"YIELDED":      {word: runnable, place: inHeap},
	"PARKED":       {word: "WAITING", place: inHeap},
	"TIMED_PARKED": {word: "TIMED_WAITING", place: inHeap},
	"WAIT":         {word: "WAITING", place: inHeap},
	"TIMED_WAIT":   {word: "TIMED_WAITING", place: inHeap},
	"BLOCKED":      {word: "BLOCKED", place: inHeap, isEntering: true},
	"UNBLOCKED":    {word: runnable, place: inHeap, isEntering: true},
}

// stateOf returns the state of a virtual thread.
func (l *library) stateOf(task hotspot.Object) taskState {
	return l.states[uint8(task.Int(l.state))]
}

// hasVirtualThreads reports whether the program has used a virtual thread, and if so sets r.jdk.
func (r *reader) hasVirtualThreads() bool {
	r.hasScheduler = r.hasScheduler || (!r.scheduler().IsNull() && r.hasLibrary() && r.IsSteady())
	return r.hasScheduler
}

// hasLibrary sets r.jdk. It fails only in an attempt that fails.
func (r *reader) hasLibrary() bool {
	if r.jdk != nil {
		return true
	}
	l := new(library)
	l.virtualThread = r.requiredClass(virtualThreadClass)
	l.state, l.ownContinuation = r.Field(l.virtualThread, "state"), r.Field(l.virtualThread, "cont")
	l.termination, l.waiter = r.Field(l.virtualThread, "termination"), r.OptionalField(l.virtualThread, "objectWaiter")
	for name, state := range taskStates {
		if number, ok := r.Constant(l.virtualThread, name); ok {
			l.states[uint8(number)] = state
		}
	}

	l.thread = r.requiredClass("java.lang.Thread")
	l.id, l.name, l.mounted = r.Field(l.thread, "tid"), r.Field(l.thread, "name"), r.Field(l.thread, "cont")
	l.container, l.scopes = r.Field(l.thread, "container"), r.Field(l.thread, "headStackableScopes")
	l.parkBlocker = r.Field(l.thread, "parkBlocker")

	l.continuation = r.requiredClass("jdk.internal.vm.Continuation")
	l.tail = r.Field(l.continuation, "tail")

	l.text = r.Field(r.requiredClass("java.lang.String"), "value")

	l.node = r.requiredClass("java.util.concurrent.ConcurrentHashMap$Node")
	l.hash, l.key, l.next = r.Field(l.node, "hash"), r.Field(l.node, "key"), r.Field(l.node, "next")

	// The constants are in the heap, so they hold only if nothing has moved.
	if r.IsSteady() {
		r.jdk = l
	}
	return r.jdk != nil
}

func (r *reader) requiredClass(name string) *hotspot.Class {
	class := r.BootClass(name)
	if class == nil {
		r.Failf("there is no class %s", name)
	}
	return class
}

// framesOf says where the frames of a virtual thread are. It is zero for a platform thread.
func (r *reader) framesOf(task hotspot.Object) hotspot.Task {
	if task.Class != r.jdk.virtualThread {
		return hotspot.Task{}
	}
	continuation := r.Instance(task.RefAt(r.jdk.ownContinuation), r.jdk.continuation)
	return hotspot.Task{Continuation: continuation.Ref, Tail: continuation.RefAt(r.jdk.tail)}
}

func (r *reader) idOf(thread hotspot.Object) uint64 { return uint64(thread.Long(r.jdk.id)) }
