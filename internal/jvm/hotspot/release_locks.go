//go:build linux

package hotspot

import "runtime"

// This file continues release.go, for locks and the variables of frames.

// The tables do not tell the following, so it is assumed.
const (
	// These are offsets in an ObjectWaiter, which stands for an unmounted task at a monitor, from JDK 24.
	waiterTask, waiterMonitor = 24, 32

	// The owner of a monitor may be one of these, in place of a thread.
	anonymousOwner, deflatingOwner = 1, 2

	// collectedChunkFlag marks a chunk that the collector has visited. No frames are frozen into it again.
	collectedChunkFlag = 1 << 3
	// compressedChunkFlag marks one whose references it has compressed in place, if the heap's are.
	compressedChunkFlag = 1 << 4

	// lockBits are the bits of a mark word that are monitorBits once its object has a monitor.
	lockBits, monitorBits = 0b11, 0b10
	// ageBits are the bits of a mark word in which collectors count.
	ageBits = 0x7c
	// initMonitorSize bounds the size of the JVM's own lock for initializing a class.
	initMonitorSize = 256
)

// The codes of the values in the scopes of compiled code. Each but the last is followed by one or two numbers.
const (
	locationValue, intValue, constantRefValue, longValue, doubleValue = 0, 1, 2, 3, 4
	eliminatedObjectValue, markerValue                                = 6, 8
)

var (
	// initLockFields are the names of the field of java.lang.Class whose monitor guards its initialization.
	initLockFields = []string{"init_lock", "<init_lock>", "componentType"}
	// framePointerRegister is the number that scopes have for it. No other register survives a call.
	framePointerRegister = map[string]uint64{"amd64": 5 * 2, "arm64": 29 * 2}[runtime.GOARCH]
)

type lockLayout struct {
	owner uint64
	// ownerIsID says that an owner is the id of a java.lang.Thread, as from JDK 24. Before, it is an address.
	ownerIsID bool
	// stackLocker is zero unless it has the stack address of an anonymous owner, with -XX:LockingMode=1.
	stackLocker uint64
	// These are offsets in a thread, as is the value of the second.
	lockStackBase, lockStackTop uint64

	loaders, nextLoader                     uint64
	initState, initThread, beingInitialized uint64
}

func readLockLayout(t *tables) lockLayout {
	lockStack := t.field("JavaThread::_lock_stack")
	return lockLayout{
		owner:            t.field("ObjectMonitor::_owner"),
		ownerIsID:        t.has("JavaThread::_monitor_owner_id"),
		stackLocker:      t.fields["ObjectMonitor::_stack_locker"],
		lockStackBase:    lockStack + t.field("LockStack::_base[0]"),
		lockStackTop:     lockStack + t.field("LockStack::_top"),
		loaders:          t.field("ClassLoaderDataGraph::_head"),
		nextLoader:       t.field("ClassLoaderData::_next"),
		initState:        t.field("InstanceKlass::_init_state"),
		initThread:       t.field("InstanceKlass::_init_thread"),
		beingInitialized: t.constant("InstanceKlass::being_initialized"),
	}
}

// A variableLayout says how many variables a method has, and how compiled code records where they are.
type variableLayout struct {
	count                                uint64
	typeMask, whereMask, offsetShift     uint64
	deadType, wideRefType, narrowRefType uint64
	whereOnStack                         uint64
}

func readVariableLayout(t *tables) variableLayout {
	return variableLayout{
		count:         t.field("ConstMethod::_max_locals"),
		typeMask:      t.constant("Location::TYPE_MASK"),
		whereMask:     t.constant("Location::WHERE_MASK"),
		offsetShift:   t.constant("Location::OFFSET_SHIFT"),
		deadType:      t.constant("Location::invalid"),
		wideRefType:   t.constant("Location::oop"),
		narrowRefType: t.constant("Location::narrowoop"),
		whereOnStack:  t.constant("Location::on_stack") << t.constant("Location::WHERE_SHIFT"),
	}
}
