package task

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/events/queue"
)

var stream queue.Stream[events.Event]

// Stream returns the stream of all tasks' start, end and submit-failed events,
// for [events.Subscribe]. They cost next to nothing while nobody subscribes.
func Stream() *events.Stream { return (*events.Stream)(&stream) }

func (t *task) parentSeq() uint64 {
	if t.parent == nil {
		return 0
	}
	return t.parent.seq
}

// publish publishes the start of t, or with an outcome its end.
func (t *task) publish(outcome events.Outcome, duration time.Duration) {
	var life queue.Life
	life.Name, life.Scope, life.Parent = t.name, t.seq, t.parentSeq()
	life.Start, life.Duration, life.Outcome = epoch.UnixNano()+int64(t.start), duration, string(outcome)
	kind := events.End
	if outcome == "" {
		kind, duration = events.Start, queue.Untimed
	}
	stream.Publish(string(kind), duration, &life, nil)
}

// A cancelledError marks the cause of a cancelled wait, which may itself be
// the refusal of another task.
type cancelledError struct{ error }

func cancellation(ctx context.Context) error {
	if cause := context.Cause(ctx); cause != nil {
		return cancelledError{cause}
	}
	return nil
}

var refusalOf = map[error]events.Reason{
	ErrLimit:     events.SubmitLimit,
	ErrQueueFull: events.SubmitQueueFull,
	ErrTimeout:   events.SubmitTimeout,
	ErrClosed:    events.SubmitClosed,
}

// refuse records that t did not start because of err, and returns the error for its submitter.
func (t *task) refuse(err error) error {
	reason := events.SubmitCancelled
	if cancelled, ok := errors.AsType[cancelledError](err); ok {
		err = cancelled.error
	} else if reason, ok = refusalOf[err]; !ok {
		return err // there was no function to submit
	}
	t.tally.refuse(reason)
	if stream.Enabled(string(events.SubmitFailed)) {
		from := submitter()
		Stream().Publish(events.Event{
			Kind: events.SubmitFailed, Time: time.Now().UTC(), PID: os.Getpid(),
			Task:   events.Task{ID: t.seq, Name: t.name, Scope: t.seq, Parent: t.parentSeq()},
			Reason: reason, Stack: from.stack, Site: from.site,
		})
	}
	return err
}
