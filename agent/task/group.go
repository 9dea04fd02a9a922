package task

import (
	"context"
	"errors"
	"math"
	"sync"
	"sync/atomic"

	"github.com/vtdiag/vtdiag/internal/golang/taskmark"
)

// A Group is the tasks of one call of [Run]. Its methods may be called from any
// goroutine, its own tasks included, until Run returns.
type Group struct {
	owner    *task
	limiter  *Limiter
	ctx      context.Context
	labelled bool
	cancel   context.CancelCauseFunc
	// onError, if set, takes the errors of tasks, which then cancel nothing.
	onError func(*task, error)

	failure sync.Once
	err     error

	_ cacheLine
	// members counts the body and the tasks. It turns negative once they have all left.
	members atomic.Int64
	ended   sync.WaitGroup
}

// Run runs body as a task on the calling goroutine, and returns after it and
// every task of its group. The first error, of body or a task, cancels the
// context of the others with itself as the cause, and is returned as it is.
//
// If body panics or calls [runtime.Goexit], that goes on once the tasks have
// been cancelled and have returned. A panic in a task crashes the program, as
// in any goroutine.
func Run(ctx context.Context, name string, body func(context.Context, *Group) error, opts ...Option) error {
	if body == nil {
		return ErrNilFunc
	}
	g := &Group{limiter: limiterOf(opts), labelled: hasOtherLabels(ctx)}
	g.owner = newTask(ctx, current(ctx), name, func(ctx context.Context) error { return g.run(ctx, body) }, g.labelled)
	return g.owner.runInline(ctx, taskmark.Group)
}

func (g *Group) open(ctx context.Context) {
	g.ctx, g.cancel = context.WithCancelCause(ctx)
	g.members.Store(1)
	g.ended.Add(1)
}

func (g *Group) run(ctx context.Context, body func(context.Context, *Group) error) (err error) {
	g.open(ctx)
	returned := false
	defer func() {
		if !returned {
			err = interruption()
		}
		if err != nil {
			g.fail(err)
		}
		g.leave()
		g.ended.Wait()
		g.fail(nil) // releases the context, and shuts out later errors
		err = g.err
	}()
	err = body(g.ctx, g)
	returned = true
	return err
}

// Go starts f as a task. If the group has a limiter it first waits for a slot,
// or for the group's cancellation.
//
// If f cannot start, the group fails with the reason. After Run has returned
// there is no group to fail, and only the submit-failed event and count tell.
func (g *Group) Go(name string, f func(context.Context) error) {
	acquire := func() error { return g.limiter.acquire(g.ctx, g.owner) }
	_ = g.submit(newTask(g.ctx, g.owner, name, f, g.labelled), acquire, g.fail)
}

// TryGo starts f as a task if it can do so at once. Otherwise it returns
// [ErrLimit] or [ErrClosed], and the group goes on.
func (g *Group) TryGo(name string, f func(context.Context) error) error {
	return g.submit(newTask(g.ctx, g.owner, name, f, g.labelled), g.limiter.tryAcquire, func(error) {})
}

// submit starts t once it has a slot. If it gets none, refused is called before the group can end.
func (g *Group) submit(t *task, acquire func() error, refused func(error)) error {
	if g.members.Add(1) < 0 {
		return t.refuse(ErrClosed)
	}
	err := ErrNilFunc
	if t.work != nil {
		err = acquire()
	}
	if err != nil {
		err = t.refuse(err)
		refused(err)
		g.leave()
		return err
	}
	t.group, t.limiter = g, g.limiter
	// A task reports its error to its group as it ends.
	if t.limiter != nil {
		go t.runHolding(taskmark.Spawned) //nolint:errcheck // see above
	} else {
		go t.run(taskmark.Spawned) //nolint:errcheck // see above
	}
	return nil
}

// leave ends the group if the caller was its last member, and none joins just then.
func (g *Group) leave() {
	if g.members.Add(-1) == 0 && g.members.CompareAndSwap(0, math.MinInt64) {
		g.ended.Done()
	}
}

// leaveAfterOnError gives t's error to onError, and then leaves, even if that calls [runtime.Goexit].
// If it panics the process is crashing, and the group must not end to let it exit first.
func (g *Group) leaveAfterOnError(t *task, err error) {
	returned := false
	defer func() {
		if returned || errors.Is(interruption(), ErrGoexit) {
			g.leave()
		}
	}()
	g.onError(t, err)
	returned = true
}

func (g *Group) fail(err error) {
	g.failure.Do(func() {
		g.err = err
		g.cancel(err)
	})
}
