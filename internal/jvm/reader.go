//go:build linux

package jvm

import (
	"context"
	"errors"
	"time"

	"github.com/vtdiag/vtdiag/internal/jvm/hotspot"
	"github.com/vtdiag/vtdiag/internal/watch/pace"
)

const (
	// longPause is how long the collector may keep the JVM from being read, before that is the answer.
	longPause = 3 * time.Second
	// maxFaults is how many attempts in a row may make no sense, before the JVM is given up on.
	maxFaults = 20
	// retryAfter is the rest between two attempts.
	retryAfter = 500 * time.Microsecond
)

var errPaused = errors.New("the JVM stays inside a pause of its garbage collector")

// A reader reads one JVM, on one goroutine.
type reader struct {
	*hotspot.Reader
	*Process
	// jdk is nil until it is needed.
	jdk *library
	// hasScheduler says that the program has used a virtual thread.
	hasScheduler bool
	// hasScopes says that the program has used structured concurrency.
	hasScopes bool
	// followed has the objects that routes have led to, in the attempt with the number followedIn.
	followed   map[*route]hotspot.Object
	followedIn int

	// listing is nil unless the reader is to list every task, with its wait.
	listing *listing
	causes  map[*hotspot.Trace]cause
	// initializing has the classes that were being initialized, once a thread has been found to wait for one.
	initializing     []hotspot.ClassAddr
	hasListedClasses bool
}

// newReader returns a reader. raw is as in [proc.Batch].
func (p *Process) newReader(raw bool) *reader {
	return &reader{Reader: p.vm.NewReader(raw), Process: p, causes: map[*hotspot.Trace]cause{}}
}

// steadily repeats read until an attempt succeeds, so read must begin by discarding what it found before.
// It gives up with errPaused after longPause, and with the last fault after maxFaults.
func (r *reader) steadily(ctx context.Context, read func()) error {
	start := time.Now()
	for faults := 0; ; {
		err := r.Attempt(read)
		switch {
		case errors.Is(err, hotspot.ErrCollecting):
			if time.Since(start) > longPause {
				return errPaused
			}
		case isFault(err) && faults < maxFaults:
			faults++
		default:
			return err
		}
		if !pace.Sleep(ctx, retryAfter) {
			return context.Cause(ctx)
		}
	}
}

func isFault(err error) bool {
	_, ok := errors.AsType[hotspot.FaultError](err)
	return ok
}

// isTransient reports whether another attempt may do better than one that failed with err.
func isTransient(err error) bool { return isFault(err) || errors.Is(err, hotspot.ErrCollecting) }
