//go:build linux

// Package flight keeps a flight recording going in a JVM, for the events that
// polling cannot see: failed submits, starts and ends. It is the only part of vtdiag
// that asks a JVM to do anything, so it runs only if the user has asked for it.
//
// A JVM exits if its attach listener gets no thread, or its recorder cannot write.
// Most of the package is there to avoid that:
//
//  1. Before the JVM notices anything, the kernel and the JVM's memory must show that
//     it has threads, descriptors and disk to spare, and no in-memory recording
//     (checks.go, disk.go).
//  2. vtdiag attaches as the JVM's user, asks where the recorder will write, and checks
//     that disk too (attach.go, repository.go).
//  3. The recording is a lease: it has a size limit and ends by itself, in case vtdiag
//     is killed. It is renewed by starting the next before stopping the last (lease.go).
//  4. Meanwhile one goroutine publishes the events in the recorder's files (publish.go),
//     and another ends the recording if the disk runs short (disk.go).
//  5. At the end the files are opened, the recording is stopped, which flushes and deletes
//     them, and the last events are read from the open files.
package flight

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/vtdiag/vtdiag/internal/jvm/jfrchunk"
	"github.com/vtdiag/vtdiag/internal/proc"
	"github.com/vtdiag/vtdiag/internal/watch/pace"
	"github.com/vtdiag/vtdiag/internal/watch/poll"
)

// JVM is what has been read from the JVM's memory.
type JVM interface {
	// Release returns the JDK's release, such as 21 or 25.
	Release() int
	// Flag returns a boolean -XX flag, such as DisableAttachMechanism.
	Flag(name string) bool
	// Launched reports whether the JDK's launcher started the JVM, which then owns the signals.
	Launched() bool
	// HasStarted reports whether the JVM can take SIGQUIT and knows every diagnostic command.
	HasStarted(ctx context.Context) bool
	// HasMemoryRecording reports whether a recording with disk=false is running. An
	// error, as during a long pause, holds back all contact until a later call succeeds.
	HasMemoryRecording(ctx context.Context) (bool, error)
}

// A recorder is one call of [Record].
type recorder struct {
	process *proc.Process
	jvm     JVM
	opts    poll.Options
	user    user

	// lease is the recording that runs now, or is zero.
	lease lease
	// told has the notes that have been given, so that each is given once.
	told sync.Map
}

// Record publishes the JVM's failed submits through opts, and with opts.Lifecycle its
// starts and ends. It returns nil once ctx is done or the JVM has ended, and the last
// events have been published. An error says why it refused the JVM, or had to stop.
// It waits for a JVM that is starting, stopped or busy.
func Record(ctx context.Context, k *proc.Process, jvm JVM, opts poll.Options) error {
	r := &recorder{process: k, jvm: jvm, opts: opts}
	err := r.run(ctx)
	if ctx.Err() != nil || k.Check() != nil {
		return nil
	}
	return err
}

func (r *recorder) run(ctx context.Context) (err error) {
	r.user, err = userOf(r.process)
	if err != nil {
		return err
	}
	if err := r.checkBeforeContact(ctx); err != nil {
		return err
	}
	disk, err := r.claimDisk(ctx)
	if err != nil {
		return err
	}
	defer disk.close()

	since := time.Now()
	repository, err := r.begin(ctx)
	if err != nil {
		r.stop(r.lease)
		return err
	}
	defer repository.close()
	follower := jfrchunk.NewFollower(repository, since)
	defer follower.Close()
	publisher := newPublisher(r.process, r.opts, since)
	read := func() {
		if err := publisher.publishNew(follower); err != nil {
			r.tellOnce("lost", fmt.Sprintf("some events of process %d are lost: %v", r.process.PID, err))
		}
	}

	ctx, cancel := context.WithCancelCause(ctx)
	var helpers sync.WaitGroup
	helpers.Go(func() { cancel(disk.guard(ctx, r.process)) })
	helpers.Go(func() {
		read()
		for pace.Sleep(ctx, readInterval) {
			read()
		}
	})
	cancel(r.keepRenewing(ctx, repository, follower))

	_ = follower.Scan() // the recording has to stop in any case
	disk.releaseBallast()
	r.stop(r.lease)
	helpers.Wait()
	read()
	return context.Cause(ctx)
}

// begin starts the first lease, and opens the folder that the JVM makes for it.
func (r *recorder) begin(ctx context.Context) (folder, error) {
	running, err := r.runningRecordings(ctx)
	if err != nil {
		return folder{}, err
	}
	// The JVM may have taken long to answer, and have changed since the first check.
	if err := r.awaitFit(ctx); err != nil {
		return folder{}, err
	}
	r.lease, err = r.start(ctx, running)
	if err != nil {
		return folder{}, err
	}
	config, err := r.configuration(ctx)
	if err != nil {
		return folder{}, err
	}
	return r.openFolder(config.repository)
}

// tellOnce gives a note, unless one on the same topic has been given.
func (r *recorder) tellOnce(topic, note string) {
	if _, told := r.told.LoadOrStore(topic, true); !told {
		r.opts.Sink.Tell(note)
	}
}

// tellWaiting says why the recording cannot begin, or be renewed, yet.
func (r *recorder) tellWaiting(why string) {
	r.tellOnce(why, fmt.Sprintf("the flight recording of process %d waits: %s", r.process.PID, why))
}
