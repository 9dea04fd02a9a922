package task

import (
	"context"
	"errors"
	"runtime"
	"runtime/pprof"
	"sync/atomic"
	"time"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/golang/taskmark"
)

const labelKey = "task"

// A cacheLine keeps what one processor writes away from what others read. The
// trip of a line between processors is most of what a task could add to a goroutine.
type cacheLine [64]byte

var (
	lastSeq struct {
		_ cacheLine
		atomic.Uint64
		_ cacheLine
	}
	// epoch lets a task read only the monotonic clock, at half the cost of time.Now.
	epoch = time.Now()
)

// A task is also the context that its function is given, which saves an allocation.
type task struct {
	context.Context
	work    func(context.Context) error
	name    string
	tally   *tally
	parent  *task
	group   *Group   // that spawned it, or nil
	limiter *Limiter // whose slot it holds, or nil
	seq     uint64
	start   time.Duration // since epoch
	// ownLabels says that Context has the task's profiler labels.
	ownLabels bool
}

// currentKey is the context key of the innermost task.
type currentKey struct{}

func current(ctx context.Context) *task {
	t, _ := ctx.Value(currentKey{}).(*task)
	return t
}

// newTask returns a task that has not started. labelled is [hasOtherLabels] of ctx.
func newTask(ctx context.Context, parent *task, name string, work func(context.Context) error, labelled bool) *task {
	t := &task{
		Context: ctx, work: work, name: name, tally: tallies.get(name),
		parent: parent, seq: lastSeq.Add(1), ownLabels: labelled,
	}
	if labelled {
		t.Context = pprof.WithLabels(ctx, pprof.Labels(labelKey, t.tally.name))
	}
	return t
}

// hasOtherLabels reports whether ctx has profiler labels besides ours. If not,
// its tasks can share the labels that were made once for their name.
func hasOtherLabels(ctx context.Context) (found bool) {
	pprof.ForLabels(ctx, func(key, _ string) bool {
		found = key != labelKey
		return !found
	})
	return found
}

func (t *task) Value(key any) any {
	if key == (currentKey{}) {
		return t
	}
	if !t.ownLabels {
		if labels := t.tally.labels.Value(key); labels != nil {
			return labels
		}
	}
	return t.Context.Value(key)
}

// run runs the task on this goroutine, and ends it however its work ends. It is
// not inlined, because readers look for its frame.
//
//go:noinline
func (t *task) run(kind taskmark.Kind) (err error) {
	t.start = time.Since(epoch)
	mark := taskmark.Mark{Kind: kind, Name: t.name, Seq: t.seq, Start: epoch.UnixNano() + int64(t.start)}
	if t.parent != nil {
		mark.Parent, mark.ParentName = t.parent.seq, t.parent.name
	}
	if t.limiter != nil {
		mark.Limiter, mark.Limit = t.limiter.id, uint32(t.limiter.limit)
	}
	mark.Set()
	pprof.SetGoroutineLabels(t)
	counts := t.tally.shard() // a task mostly ends on the processor that it starts on
	counts.started.Add(1)
	t.publish("", 0)

	returned := false
	defer func() {
		if !returned {
			err = interruption()
		}
		mark.Clear()
		t.end(counts, err, !returned && errors.Is(err, errPanic))
	}()
	// A context that outlives its task must not keep alive all that the function refers to.
	work := t.work
	t.work = nil
	err = work(t)
	returned = true
	return err
}

// interruption tells a deferred function why its frame is being unwound.
// Recovering would tell too, but would change what a crash prints.
func interruption() error {
	var pc [1]uintptr
	runtime.Callers(3, pc[:]) // above Callers, interruption and the deferred function
	if caller, _ := runtime.CallersFrames(pc[:]).Next(); caller.Function == "runtime.Goexit" {
		return ErrGoexit
	}
	return errPanic
}

func (t *task) end(counts *shard, err error, panicked bool) {
	// flushTime bounds how long a crash waits for its end event to be received.
	const flushTime = 100 * time.Millisecond
	outcome, duration := t.outcome(err, panicked), time.Since(epoch)-t.start
	counts.end(outcome, duration)
	t.publish(outcome, duration)

	if panicked {
		stream.Flush(flushTime)
		if t.group != nil {
			return // the process is crashing, and Run must not return to let it exit first
		}
	}
	switch g := t.group; {
	case g == nil:
		t.limiter.release()
	case err != nil && g.onError != nil:
		t.limiter.release() // first, so that onError can have the slot for a retry
		g.leaveAfterOnError(t, err)
	default:
		if err != nil {
			g.fail(err) // first, so that no waiter for the slot starts in vain
		}
		t.limiter.release()
		g.leave()
	}
}

func (t *task) outcome(err error, panicked bool) events.Outcome {
	switch {
	case err == nil:
		return events.OK
	case panicked:
		return events.Panic
	case t.Err() != nil && (errors.Is(err, t.Err()) || errors.Is(err, context.Cause(t))):
		return events.Cancelled
	default:
		return events.Error
	}
}

// runInline runs the task on the calling goroutine, whose labels were those of ctx.
func (t *task) runInline(ctx context.Context, kind taskmark.Kind) error {
	defer pprof.SetGoroutineLabels(ctx)
	if t.limiter != nil {
		return t.runHolding(kind)
	}
	return t.run(kind)
}

// runHolding runs a task that holds a slot. Its frame tells a limiter that the
// goroutine is a holder.
//
//go:noinline
func (t *task) runHolding(kind taskmark.Kind) error { return t.run(kind) }

// Do runs f as a task on the calling goroutine, and returns its error. With
// [Limit] it first waits for a slot.
func Do(ctx context.Context, name string, f func(context.Context) error, opts ...Option) error {
	if f == nil {
		return ErrNilFunc
	}
	t := newTask(ctx, current(ctx), name, f, hasOtherLabels(ctx))
	t.limiter = limiterOf(opts)
	if err := t.limiter.acquire(ctx, t.parent); err != nil {
		return t.refuse(err)
	}
	return t.runInline(ctx, taskmark.Inline)
}

// An Option adjusts [Run], [Do] or [NewSupervisor].
type Option struct{ limiter *Limiter }

// Limit makes each task of a group, or the task of [Do], hold a slot of l while
// it runs. The body of [Run] takes none. A nil l sets no limit.
func Limit(l *Limiter) Option { return Option{l} }

func limiterOf(opts []Option) *Limiter {
	if len(opts) == 0 {
		return nil
	}
	return opts[len(opts)-1].limiter
}
