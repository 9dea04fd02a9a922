//go:build linux

package hotspot

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/events/jfr"
	"github.com/vtdiag/vtdiag/internal/pin"
	"github.com/vtdiag/vtdiag/internal/threaddump"
)

const (
	// leaseTime is how long a recording outlives a vtdiag that was killed.
	leaseTime  = 40 * time.Second
	renewEvery = 15 * time.Second
	readEvery  = 250 * time.Millisecond
	// stopTime bounds the wait for a JVM to end the recording.
	stopTime = 3 * time.Second
)

// A recorder keeps a flight recording going in the JVM, and publishes its events.
// The recording is a lease that ends by itself, and is renewed with an overlap.
type recorder struct {
	merger
	running atomic.Bool
	stop    func()
}

func newRecorder(p *Process, opts pin.Options) *recorder {
	return &recorder{merger: merger{Options: opts, process: p}, stop: func() {}}
}

// works reports whether the JVM's events arrive.
func (r *recorder) works() bool { return r.running.Load() }

// start returns once the JVM records, or has failed to.
func (r *recorder) start(ctx context.Context) {
	r.since = time.Now()
	quick, stop := withPatience(ctx)
	defer stop()
	lease, err := r.lease(quick)
	if err != nil {
		r.end(lease)
		r.fail(ctx, err)
		return
	}
	r.running.Store(true)
	r.Board.CountTasks("virtual-thread", r.Lifecycle)

	ctx, cancel := context.WithCancel(ctx)
	var wg sync.WaitGroup
	wg.Go(func() {
		defer r.running.Store(false)
		r.fail(ctx, r.follow(ctx, lease))
	})
	r.stop = func() {
		cancel()
		wg.Wait()
	}
}

func (r *recorder) fail(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil && r.process.kernel.Check() == nil {
		r.Tell(fmt.Sprintf("process %d has no flight recording (%v), so short pins and failed submits are missed", r.process.kernel.PID, err))
	}
}

// lease starts a recording. It returns the name even on failure, since a JVM
// may carry out a command that was given up on.
func (r *recorder) lease(ctx context.Context) (name string, err error) {
	name = "vtdiag-" + rand.Text()[:12]
	// Without a filename the JVM would leave one in its working directory.
	command := []string{fmt.Sprintf("JFR.start name=%s settings=none duration=%ds filename=/dev/null maxsize=250m", name, leaseTime/time.Second)}
	enable := func(event string, settings ...string) {
		for _, setting := range append(settings, "enabled=true") {
			command = append(command, "+"+event+"#"+setting)
		}
	}
	pins := []string{jfr.EventName(events.Pinned)}
	if r.monitorsPin() {
		pins = append(pins, jfr.MonitorEvents()...)
	}
	for _, event := range pins {
		enable(event, "stackTrace=true", fmt.Sprintf("threshold=%dns", r.Threshold.Nanoseconds()))
	}
	if enable(jfr.EventName(events.SubmitFailed), "stackTrace=true"); r.Lifecycle {
		enable(jfr.EventName(events.Start), "stackTrace=false")
		enable(jfr.EventName(events.End))
	}
	answer, err := r.process.jcmd(ctx, strings.Join(command, " "))
	if first, _, _ := strings.Cut(answer, "\n"); err == nil && !strings.Contains(answer, "Started recording") {
		err = errors.New(strings.TrimSuffix(first, "."))
	}
	return name, err
}

func (r *recorder) monitorsPin() bool {
	return r.process.release() < threaddump.FirstWithoutMonitorPins
}

// end stops a recording, even after an interrupt. If that fails, it ends by itself.
func (r *recorder) end(lease string) {
	ctx, cancel := context.WithTimeout(context.Background(), stopTime)
	defer cancel()
	_, _ = r.process.jcmd(ctx, "JFR.stop name="+lease)
}

func (r *recorder) follow(ctx context.Context, lease string) error {
	repository, err := r.repository(ctx)
	if err != nil {
		r.end(lease)
		return err
	}
	defer repository.Close()
	follower := jfr.NewFollower(repository, r.since)
	follower.MonitorsPin = r.monitorsPin()
	defer follower.Close()
	complain := sync.OnceFunc(func() { r.Tell(fmt.Sprintf("some events of process %d are lost: %v", r.process.kernel.PID, err)) })
	read := func() {
		if err = follower.Poll(r.add); err != nil {
			complain()
		}
		r.flush()
	}
	// Stopping a recording closes its last chunk, and deletes them all.
	end := func(lease string) {
		_ = follower.Scan() // read reports a failure
		r.end(lease)
		read()
	}

	for renewed := time.Now(); pin.Sleep(ctx, readEvery); read() {
		if time.Since(renewed) < renewEvery {
			continue
		}
		next, errLease := r.lease(ctx)
		if errLease != nil { // the JVM may be stopped, and is tried again
			r.end(next)
			renewed = renewed.Add(time.Second)
			continue
		}
		if time.Since(renewed) > leaseTime {
			r.Tell(fmt.Sprintf("process %d was slow to answer, so some of its events may be missing", r.process.kernel.PID))
		}
		end(lease)
		lease, renewed = next, time.Now()
	}
	end(lease)
	return nil
}

// repository opens the folder of the chunks, which exists once a recording has started.
func (r *recorder) repository(ctx context.Context) (folder, error) {
	settings, err := r.process.jcmd(ctx, "JFR.configure")
	if err != nil {
		return folder{}, err
	}
	_, rest, _ := strings.Cut(settings, "Repository path: ")
	path, _, _ := strings.Cut(rest, "\n")
	return r.process.folder(path)
}
