package task

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
)

// A Supervisor owns background tasks for as long as the application lives. The
// failure of one cancels nothing.
type Supervisor struct {
	group   Group
	closing atomic.Bool
	closed  sync.Once
}

// NewSupervisor returns a supervisor that passes each task's error to onError,
// on that task's goroutine and with its context. The task has given up its slot by then,
// so onError may submit it again. A nil onError logs through [slog].
func NewSupervisor(name string, onError func(ctx context.Context, task string, err error), opts ...Option) *Supervisor {
	if onError == nil {
		onError = func(ctx context.Context, task string, err error) {
			slog.ErrorContext(ctx, "task failed", "supervisor", name, "name", task, "error", err)
		}
	}
	s := new(Supervisor)
	s.group.owner = &task{name: name, seq: lastSeq.Add(1)}
	s.group.limiter = limiterOf(opts)
	s.group.onError = func(t *task, err error) { onError(t, t.name, err) }
	s.group.open(context.Background())
	return s
}

// Go starts f as a task, which has the values of ctx but not its deadline or
// cancellation. Those bound only the wait for a slot. It returns why f could not start.
//
// A task may submit its next round with its own context, also with a deadline or a cancellation
// added. Any other layer that it adds, such as a value, stays for as long as later rounds do.
func (s *Supervisor) Go(ctx context.Context, name string, f func(context.Context) error) error {
	return s.submit(ctx, name, f, func() error {
		if l := s.group.limiter; l == nil || (ctx.Err() == nil && l.tryAcquire() == nil) {
			return nil
		}
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		defer context.AfterFunc(s.group.ctx, func() { cancel(ErrClosed) })()
		return s.group.limiter.acquire(ctx, current(ctx))
	})
}

// TryGo is like Go, but returns [ErrLimit] and does not wait.
func (s *Supervisor) TryGo(ctx context.Context, name string, f func(context.Context) error) error {
	return s.submit(ctx, name, f, s.group.limiter.tryAcquire)
}

func (s *Supervisor) submit(
	ctx context.Context, name string, f func(context.Context) error, acquire func() error,
) error {
	t := newTask(detached{s.group.ctx, valuesOf(ctx)}, s.group.owner, name, f, hasOtherLabels(ctx))
	if s.closing.Load() {
		return t.refuse(ErrClosed)
	}
	return s.group.submit(t, acquire, func(error) {})
}

// Shutdown refuses new tasks with [ErrClosed], and waits for those that were
// submitted. If ctx is done first it cancels them, waits for them to return, and
// returns the cause. A task of s must not call it.
func (s *Supervisor) Shutdown(ctx context.Context) error {
	s.closing.Store(true)
	s.closed.Do(s.group.leave)
	stop := context.AfterFunc(ctx, func() { s.group.cancel(context.Cause(ctx)) })
	s.group.ended.Wait()
	if !stop() {
		return context.Cause(ctx)
	}
	return nil
}
