//go:build linux

package jvm

import (
	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/jvm/java"
)

// A cause is what the tasks that wait in one way have in common. It is zero for a task that does not wait.
type cause struct {
	kind   dump.WaitKind
	detail string
	peer   string
	via    java.Subject
}

// groupsByObject reports whether the waiters of each object are a group of their own, which can have holders.
func (c cause) groupsByObject() bool { return c.kind.IsForHeld() }

const (
	locks = "java.util.concurrent.locks."

	readWriteSyncClass = locks + "ReentrantReadWriteLock$Sync"
	futureTaskClass    = "java.util.concurrent.FutureTask"
)

// causeOf tells why a task with this stack waits, unless that is to enter a monitor or for a class.
func causeOf(stack events.Stack) cause {
	c := java.CauseOf(stack)
	return cause{kind: c.Kind, detail: c.Detail, via: c.Via}
}
