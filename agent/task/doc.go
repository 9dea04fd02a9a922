// Package task runs named, structured and bounded tasks on plain goroutines.
//
//	err := task.Run(ctx, "page", func(ctx context.Context, g *task.Group) error {
//		g.Go("details", fetchDetails)
//		g.Go("balances", fetchBalances)
//		return nil
//	}, task.Limit(backend))
//
// No task outlives [Run], and the first error cancels the rest. A [Limiter]
// bounds how many tasks run at once. [Do] names work on the calling goroutine,
// [First] and [Quorum] race several tasks, and a [Supervisor] owns background work.
//
// A task's name shows in dumps and pins, as the label "task" in CPU profiles,
// in logs through [LogHandler], in [Stats] and in the events of [Stream]. Names
// are for kinds of work: put what varies, such as a request's id, in the context.
//
// Deadlines and values are the context's job. Every function here that is given
// nil in place of work fails with [ErrNilFunc].
package task

import "errors"

var (
	// ErrLimit means that TryGo found no free slot.
	ErrLimit = errors.New("task: no free slot")
	// ErrQueueFull means that the limiter has as many waiters as [MaxWaiters] allows.
	ErrQueueFull = errors.New("task: too many are waiting for a slot")
	// ErrTimeout means that no slot came free within [MaxWait].
	ErrTimeout = errors.New("task: timed out waiting for a slot")
	// ErrClosed means that the group has ended, or the supervisor is shutting down.
	ErrClosed = errors.New("task: the group is closed")
	// ErrNoQuorum means that too many tasks failed, or that there were too few.
	ErrNoQuorum = errors.New("task: the quorum cannot be met")
	// ErrGoexit is the error of a task that called [runtime.Goexit].
	ErrGoexit = errors.New("task: runtime.Goexit was called")
	// ErrNilFunc is the error for a task that has no function.
	ErrNilFunc = errors.New("task: nil function")

	errPanic = errors.New("task: panic")
)
