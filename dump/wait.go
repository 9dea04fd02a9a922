package dump

import (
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
	Unchanged bool `json:"unchanged,omitempty"`
	// Advancing says that another task which waited for the object at the first look has gone on since.
	Advancing bool `json:"advancing,omitempty"`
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
