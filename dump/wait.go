package dump

import (
	"cmp"
	"time"

	"github.com/vtdiag/vtdiag/events"
)

// A Wait says what a task waits for.
type Wait struct {
	Kind WaitKind `json:"kind"`
	// Object is equal for the tasks that wait on one thing, such as the address of a lock.
	Object string `json:"object,omitempty"`
	// Detail describes that thing to a person.
	Detail string `json:"detail,omitempty"`
	// Age is how long the task has waited, or zero if that is unknown.
	Age time.Duration `json:"age_ns,omitempty"`
	// Holders are the tasks that hold the object, as far as they were found.
	Holders []Holder `json:"holders,omitempty"`
	// Peer is the address of the server whose answer the task waits for. It is empty
	// if the task waits for a client, or keeps an idle connection.
	Peer string `json:"peer,omitempty"`

	// Unchanged says that the task was in this wait at both of two looks, and did not run between them.
	// It says less in a [Series].
	Unchanged bool `json:"unchanged,omitempty"`
	// Advancing says that another task which waited for the object at the first look has gone on since.
	Advancing bool `json:"advancing,omitempty"`
	// Leak is zero unless a search has found that the wait cannot end.
	Leak Leak `json:"leak,omitzero"`
}

// A Pool is a bounded set of slots that tasks wait for, such as connections to a database.
// Each of its waiters has a [Wait] of the kind [WaitPool], with its Object.
type Pool struct {
	// Kind names its implementation, such as "database/sql" or "HikariCP".
	Kind   string `json:"kind"`
	Object string `json:"object"`
	// Name is the pool's own, if it has one.
	Name string `json:"name,omitempty"`
	// Size is zero if the pool does not record how many slots it has.
	Size    int `json:"size,omitempty"`
	InUse   int `json:"in_use,omitempty"`
	Waiting int `json:"waiting"`
	// Holders are the tasks that hold a slot, as far as they were found.
	Holders []Holder `json:"holders,omitempty"`
	// Setting names what sets its size, such as "DB.SetMaxOpenConns".
	Setting string `json:"setting,omitempty"`
}

// A Holder is a task that holds what another waits for.
type Holder struct {
	Task uint64 `json:"task"`
	// Inferred says that the runtime does not record the holder, and vtdiag has worked it out.
	Inferred bool `json:"inferred,omitempty"`
	// Site is where the task took the object, if that is known.
	Site events.Frame `json:"site,omitzero"`
}

// A WaitKind names a class of waits.
type WaitKind string

// The kinds of wait.
const (
	WaitMutex     WaitKind = "mutex"
	WaitReadLock  WaitKind = "read-lock"
	WaitWriteLock WaitKind = "write-lock"
	WaitMonitor   WaitKind = "monitor"
	WaitClassInit WaitKind = "class-init" // for another thread to initialize a class
	WaitSend      WaitKind = "send"
	WaitReceive   WaitKind = "receive"
	WaitSelect    WaitKind = "select"
	WaitGroup     WaitKind = "group" // for several tasks to end
	WaitCondition WaitKind = "condition"
	WaitPool      WaitKind = "pool" // for a slot, such as a connection
	WaitJoin      WaitKind = "join" // for one task to end
	WaitNetwork   WaitKind = "network"
	WaitSleep     WaitKind = "sleep"
	WaitOther     WaitKind = "other"
)

// IsForHeld reports whether a wait of this kind is for something that other tasks hold:
// a lock, a class that is being initialized, or the slots of a pool.
func (k WaitKind) IsForHeld() bool {
	switch k {
	case WaitMutex, WaitReadLock, WaitWriteLock, WaitMonitor, WaitClassInit, WaitPool:
		return true
	default:
		return false
	}
}

var waitPhrases = map[WaitKind]string{
	WaitMutex:     "waiting for a mutex",
	WaitReadLock:  "waiting for a read lock",
	WaitWriteLock: "waiting for a write lock",
	WaitMonitor:   "waiting for a monitor",
	WaitClassInit: "waiting for a class to be initialized",
	WaitSend:      "waiting to send",
	WaitReceive:   "waiting to receive",
	WaitSelect:    "waiting in a select",
	WaitGroup:     "waiting for a group of tasks",
	WaitCondition: "waiting on a condition",
	WaitPool:      "waiting for a pool",
	WaitJoin:      "waiting for a task to end",
	WaitNetwork:   "waiting on the network",
	WaitSleep:     "sleeping",
}

// String returns the wait without its detail, to follow "is": "waiting for a mutex", "sleeping".
func (w *Wait) String() string {
	if w.Peer != "" {
		return "waiting for an answer from " + w.Peer
	}
	return cmp.Or(waitPhrases[w.Kind], "waiting")
}
