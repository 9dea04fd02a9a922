//go:build linux

package flight

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/prometheus/procfs"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/watch/pace"
)

const (
	// spareThreads covers the listener's one and the recorder's four, the compiler and
	// collector threads that their work may start, and what the program starts meanwhile.
	spareThreads = 32
	// spareDescriptors covers the recorder's files and the sockets, with a like margin.
	spareDescriptors = 32

	retryInterval = 50 * time.Millisecond
	// slowAnswer is how long the JVM may take before the user hears of it.
	slowAnswer = 10 * time.Second
	// longestPause is how long the JVM's memory may stay unreadable before that counts as lasting.
	longestPause = time.Minute
)

var (
	errAttachDisabled  = errors.New("the JVM has attach disabled; restart it without -XX:+DisableAttachMechanism")
	errMemoryRecording = errors.New("the JVM has an in-memory recording (disk=false), whose history a second " +
		"recording erases; stop it, or give it disk=true")
)

// checkBeforeContact refuses a JVM that attaching or recording could harm. The JVM notices nothing of it.
func (r *recorder) checkBeforeContact(ctx context.Context) error {
	for !r.jvm.HasStarted(ctx) {
		if err := r.pause(ctx); err != nil {
			return err
		}
	}
	if r.jvm.Flag("DisableAttachMechanism") {
		return errAttachDisabled
	}
	if err := r.awaitFit(ctx); err != nil {
		return err
	}
	if err := r.checkThreads(); err != nil {
		return err
	}
	return r.checkLikelyDisks()
}

// awaitFit makes the checks that must hold for as long as the JVM records. It first waits
// until the JVM runs and its memory can be read, which it cannot in a collector's pause.
func (r *recorder) awaitFit(ctx context.Context) error {
	waitingSince := time.Now()
	for {
		hasMemoryRecording, err := r.jvm.HasMemoryRecording(ctx)
		switch {
		case r.isStopped():
			r.tellWaiting(fmt.Sprintf("the JVM is stopped; kill -CONT %d resumes it", r.process.PID))
			waitingSince = time.Now()
		case err == nil && hasMemoryRecording:
			return errMemoryRecording
		case err == nil:
			return r.checkDescriptors()
		case time.Since(waitingSince) > longestPause:
			return fmt.Errorf("cannot tell whether the JVM has an in-memory recording: %w", err)
		case time.Since(waitingSince) > slowAnswer:
			r.tellWaiting("the JVM cannot be read, and may be in a long pause")
		}
		if err := r.pause(ctx); err != nil {
			return err
		}
	}
}

// pause waits before another try. It fails if ctx is done or the JVM has ended.
func (r *recorder) pause(ctx context.Context) error {
	if !pace.Sleep(ctx, retryInterval) {
		return context.Cause(ctx)
	}
	return r.process.Check()
}

func (r *recorder) isStopped() bool {
	proc, err := procfs.NewProc(r.process.PID)
	if err != nil {
		return false
	}
	stat, _ := proc.Stat()
	return stat.State == "T" || stat.State == "t"
}

func (r *recorder) checkThreads() error {
	failures := r.process.TrackFailures()
	threads, err := r.process.Threads()
	limit := r.process.NearestLimit(threads)
	if err := cmp.Or(err, failures.Err()); err != nil {
		return err
	}
	if limit.Source == "" || limit.Left() >= spareThreads {
		return nil
	}
	name := "its cgroup's pids.max"
	if limit.Source == events.UserLimit {
		name = "its user's RLIMIT_NPROC"
	}
	return fmt.Errorf("the JVM is near its thread limit, and exits if the recorder gets no thread: "+
		"%d of %d are in use; raise %s to leave %d free", limit.Used, limit.Max, name, spareThreads)
}

// checkDescriptors matters at each renewal too, since the JVM exits if it cannot open the next chunk.
func (r *recorder) checkDescriptors() error {
	proc, limits, err := r.limits()
	if err != nil {
		return err
	}
	open, err := proc.FileDescriptorsLen()
	if err != nil {
		return fmt.Errorf("cannot count the JVM's open files: %w", err)
	}
	if uint64(open+spareDescriptors) > limits.OpenFiles {
		return fmt.Errorf("the JVM is near its limit of open files, and exits if the recorder gets none: "+
			"%d of %d are in use; raise its RLIMIT_NOFILE to leave %d free", open, limits.OpenFiles, spareDescriptors)
	}
	return nil
}

func (r *recorder) limits() (procfs.Proc, procfs.ProcLimits, error) {
	proc, err := procfs.NewProc(r.process.PID)
	if err != nil {
		return proc, procfs.ProcLimits{}, err
	}
	limits, err := proc.Limits()
	return proc, limits, err
}
