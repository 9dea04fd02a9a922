package target

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/vtdiag/vtdiag/internal/golang/traceback"
	"github.com/vtdiag/vtdiag/internal/watch/poll"
)

// A Subject is what a watch looks at: some programs, one after another or many at once.
type Subject struct {
	// Visit shows each program to a visitor. It returns nil once ctx is done, or no program is left.
	Visit func(context.Context, Visitor) error
	// IsFamily says that there may be many programs at once.
	IsFamily bool
}

// A Visitor is shown the programs of a [Subject].
type Visitor struct {
	// Use returns nil once ctx is done, and an error if the program ends or cannot be read.
	Use func(context.Context, poll.Program) error
	// Tell is told of the programs that are passed over, and why.
	Tell func(note string)
	// Miss is told in place of Tell if a program may have pins, but cannot be read.
	Miss func(note string)
	// Interval is how often to look for new programs, and Looked is told the times of each two such looks in a row.
	Interval time.Duration
	Looked   func(before, now time.Time)
	// Lag returns about how long Use now takes to notice that a program has ended.
	Lag func() time.Duration
}

// Opened is a program that is open already.
func Opened(p poll.Program) Subject {
	return Subject{Visit: func(ctx context.Context, v Visitor) error { return v.Use(ctx, p) }}
}

// Self is the calling process. Where its memory cannot be read, its tracebacks are.
func Self() Subject {
	return Subject{Visit: func(ctx context.Context, v Visitor) error {
		tell := v.Tell
		err := With(os.Getpid(), func(p Program) error {
			tell = v.Miss // A failure from here on breaks off a watch, whose pins are lost.
			return v.Use(ctx, p)
		})
		if err == nil {
			return nil
		}
		tell(fmt.Sprintf("the agent cannot read its own memory (%v), so %s", errors.Unwrap(err), traceback.Limits))
		return v.Use(ctx, new(traceback.Self))
	}}
}
