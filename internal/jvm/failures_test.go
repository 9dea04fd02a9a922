//go:build linux

package jvm

import (
	"context"
	"errors"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/vtdiag/vtdiag/internal/jvm/hotspot"
	"github.com/vtdiag/vtdiag/internal/watch/poll"
)

func TestOnlyFaultsThatLastEndAWatch(t *testing.T) {
	var f failures
	now := time.Now()
	// fail records an error at each poll for some time, and reports whether the watch has ended.
	fail := func(err error, d time.Duration) bool {
		for end := now.Add(d); now.Before(end); now = now.Add(10 * time.Millisecond) {
			if f.record(err, now) != nil {
				return true
			}
		}
		return false
	}
	fault := hotspot.FaultError{}
	if fail(fault, time.Millisecond) || fail(hotspot.ErrCollecting, time.Minute) {
		t.Fatal("a pause has ended the watch")
	}
	if got := f.pausedFor(now); got != time.Minute {
		t.Errorf("the pause has lasted %v, want a minute", got)
	}
	if fail(fault, time.Millisecond) || f.pausedFor(now) != 0 {
		t.Fatal("a fault after a long pause has ended the watch, or counts as the pause")
	}
	if fail(nil, time.Millisecond) || f.ongoing() || fail(fault, longPause/2) {
		t.Fatal("the failures before a success still count")
	}
	if !fail(fault, longPause) {
		t.Error("faults that last have not ended the watch")
	}
	if err := new(failures).record(os.ErrPermission, now); !errors.Is(err, os.ErrPermission) {
		t.Errorf("got %v, want the error that no attempt can get past", err)
	}
}

// A waitHook is a context that calls a function when something first waits on it.
type waitHook struct {
	context.Context
	call func()
}

func (h waitHook) Done() <-chan struct{} {
	h.call()
	return h.Context.Done()
}

func TestALastingPinGetsItsAgeThoughTheFirstPollFails(t *testing.T) {
	v := startStoppedJVM(t)
	l := v.landmarks(t)
	d, err := v.Dump(t.Context(), false)
	check(t, err)
	pin := d.Tasks[0].Pin
	pin.Age = 0

	handle := uint64(l.threads[0].Self)
	sound, _ := v.word(handle)
	v.poke(t, handle, l.table)
	mend := sync.OnceFunc(func() { v.poke(t, handle, sound) })
	check(t, v.newReader(false).timePins(waitHook{t.Context(), mend}, d))
	if pin.Age < lastingTime {
		t.Errorf("the pin has the age %v, want at least %v", pin.Age, lastingTime)
	}
}

func TestTheHandleOfAnEndedThreadMayHoldAnything(t *testing.T) {
	v := startStoppedJVM(t)
	l := v.landmarks(t)
	findsThread := func() (found bool) {
		r := v.newReader(false)
		check(t, r.Attempt(func() { found = r.hasVirtualThreads() && !r.follow(routeTo(l.threads[0])).IsNull() }))
		return found
	}
	if !findsThread() {
		t.Fatal("a thread that lives is not found")
	}
	v.poke(t, uint64(l.threads[0].Self), l.table)
	if findsThread() {
		t.Error("an array is taken for a thread")
	}
}

// A noteSink keeps the notes that it is told, and must get nothing else.
type noteSink struct {
	poll.Sink
	notes []string
}

func (s *noteSink) Tell(note string) { s.notes = append(s.notes, note) }

func TestAWatchSaysOnceThatItCannotReadTheScheduler(t *testing.T) {
	v := startStoppedJVM(t)
	sink := new(noteSink)
	source := v.Source(t.Context(), poll.Options{Sink: sink})
	defer source.Close()
	review := func() (parallelism int) {
		for range 10 {
			_, err := source.Poll(t.Context())
			check(t, err)
			parallelism = source.Review(t.Context()).Summary.Parallelism
		}
		return parallelism
	}
	if got := review(); got == 0 || sink.notes != nil {
		t.Fatalf("a sound JVM has the parallelism %d, and the notes %q", got, sink.notes)
	}

	var queues uint64
	r := v.newReader(false)
	check(t, r.Attempt(func() {
		pool := r.scheduler()
		queues = uint64(pool.Ref) + uint64(pool.Field("queues"))
	}))
	v.poke(t, queues, v.landmarks(t).tasks[0])
	if got := review(); got != 0 || len(sink.notes) != 1 || !strings.Contains(sink.notes[0], "scheduler cannot be read") {
		t.Errorf("got the parallelism %d, and the notes %q", got, sink.notes)
	}
}
