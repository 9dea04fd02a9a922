package events

// A Carrier is the OS thread that a mounted task holds.
type Carrier struct {
	// TID is the thread's id in the pid namespace of vtdiag, not of the target.
	TID int `json:"tid"`
	// Custom says that the carrier belongs to a scheduler of the program's own.
	Custom bool `json:"custom,omitempty"`
}

// A Reason says why a pinned task cannot leave its carrier, or why a submit failed.
type Reason string

// The reasons for a pin.
const (
	Syscall    Reason = "syscall"     // blocked in a system call
	Cgo        Reason = "cgo"         // blocked in C
	Locked     Reason = "locked"      // parked after LockOSThread, or in a callback from C
	RawSyscall Reason = "raw-syscall" // blocked without telling the scheduler

	// A virtual thread is pinned by Syscall, or by one of these.
	Monitor   Reason = "monitor"    // waits in or for a synchronized block, before JDK 24
	ClassInit Reason = "class-init" // waits in or for a class initializer
	Native    Reason = "native"     // blocked in native code, or waits in a call back from it
	// Unknown is a wait of a virtual thread whose stack could not be had.
	Unknown Reason = "unknown"
)

// Remedy says what to do about pins with this reason.
func (r Reason) Remedy() string {
	switch r {
	case Syscall:
		return "Find out why what it waits on is slow, and bound how many tasks make this call at once."
	case Cgo:
		return "Bound how many tasks call into C at once, and give the C call a timeout."
	case Locked:
		return "Unlock the thread before waiting, or hand the work to one locked task; do not wait in a callback from C."
	case RawSyscall:
		return "Use Syscall, not RawSyscall, for a call that can block."
	case Monitor:
		return "Replace the synchronized at the site or in its callers by a ReentrantLock, " +
			"or upgrade to JDK 24 or later, where monitors do not pin."
	case ClassInit:
		return "Do not wait in a static initializer, or initialize the class at start-up on a platform thread."
	case Native:
		return "Make the native call on a pool of platform threads, or bound how many tasks make it at once."
	case Unknown:
		return "Take a dump, which shows the stack."
	}
	return ""
}

// A CarrierState says what a thread is used for. The state of a thread whose
// task is pinned is the pin's [Reason].
type CarrierState string

// The states of a thread that carries no pinned task.
const (
	Running  CarrierState = "running"  // its task computes, in any language
	Idle     CarrierState = "idle"     // free for the next task
	Runtime  CarrierState = "runtime"  // does the runtime's own work
	Foreign  CarrierState = "foreign"  // started by C code
	Platform CarrierState = "platform" // a JVM's thread that is no carrier
)

// A Limit is a ceiling on the number of threads.
type Limit struct {
	Max int `json:"max"`
	// Used counts what Max applies to. For a cgroup that includes the threads
	// of its other processes; for Go it leaves out those that C started.
	Used   int         `json:"used"`
	Source LimitSource `json:"source"`
}

// Left returns how many more threads the limit allows.
func (l Limit) Left() int { return l.Max - l.Used }

// A LimitSource says who enforces a [Limit].
type LimitSource string

// The sources of a limit.
const (
	GoLimit     LimitSource = "go"     // runtime/debug.SetMaxThreads
	CgroupLimit LimitSource = "cgroup" // pids.max
	UserLimit   LimitSource = "rlimit" // RLIMIT_NPROC
	// KernelLimit is known only from a crash, in which the kernel refused a thread. That does
	// not say which limit it was, so Max is zero. Used is zero too if it is unknown.
	KernelLimit LimitSource = "kernel"
)
