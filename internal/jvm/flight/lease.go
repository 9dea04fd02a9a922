//go:build linux

package flight

import (
	"context"
	"crypto/rand"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/jvm/jfrchunk"
	"github.com/vtdiag/vtdiag/internal/watch/pace"
)

const (
	namePrefix = "vtdiag-"
	// keptSize bounds the finished chunks that a lease keeps for vtdiag to read.
	keptSize = 24 * megabyte

	// shortTerm is how long a recording outlives a vtdiag that was killed.
	shortTerm = 40 * time.Second
	// longTerm is for a JVM with a recording of its own. Each renewal adds two chunks to that,
	// and each chunk repeats the metadata. The longer life adds no risk, as that JVM
	// writes to the disk anyway; but starts and ends are too many to be left running so long.
	longTerm = 15 * time.Minute
	// renewalMargin is what is left of a lease when it is renewed.
	renewalMargin = 20 * time.Second
	checkInterval = 2 * time.Second
)

// A lease is a recording that ends by itself. No command can extend one.
type lease struct {
	name    string
	renewAt time.Time
}

// keepRenewing returns when ctx is done, or the JVM must not record any longer.
func (r *recorder) keepRenewing(ctx context.Context, repository folder, follower *jfrchunk.Follower) error {
	for pace.Sleep(ctx, checkInterval) {
		if err := r.awaitFit(ctx); err != nil {
			return err
		}
		if time.Now().Before(r.lease.renewAt) {
			continue
		}
		if err := r.checkRepository(ctx, repository); err != nil {
			return err
		}
		if err := r.renew(ctx, follower); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// renew starts the next lease before it stops the last, so that no event falls between them.
func (r *recorder) renew(ctx context.Context, follower *jfrchunk.Follower) error {
	running, err := r.runningRecordings(ctx)
	if err != nil {
		return err
	}
	if !slices.Contains(running, r.lease.name) {
		r.tellOnce("lost", fmt.Sprintf("some events of process %d may be lost: "+
			"its flight recording had ended before vtdiag could renew it", r.process.PID))
	}
	next, err := r.start(ctx, running)
	if err != nil {
		r.stop(next)
		return err
	}
	_ = follower.Scan() // the recording has to stop in any case
	r.stop(r.lease)
	r.lease = next
	return nil
}

var runningRecording = regexp.MustCompile(`(?m)^Recording \d+: name=(\S*).*\(running\)`)

// runningRecordings returns the first word of the name of each recording that runs.
func (r *recorder) runningRecordings(ctx context.Context) (names []string, err error) {
	answer, err := r.jcmd(ctx, "JFR.check")
	for _, match := range runningRecording.FindAllStringSubmatch(answer, -1) {
		names = append(names, match[1])
	}
	return names, err
}

// start starts a lease beside the running recordings. It returns the lease even with
// an error, to be stopped, since the JVM may carry out a command that was given up on.
func (r *recorder) start(ctx context.Context, running []string) (lease, error) {
	term := shortTerm
	isUsers := func(name string) bool { return !strings.HasPrefix(name, namePrefix) }
	if slices.ContainsFunc(running, isUsers) && !r.opts.Lifecycle {
		term = longTerm
	}
	started := lease{name: namePrefix + rand.Text()[:12], renewAt: time.Now().Add(term - renewalMargin)}

	// Without a filename the JVM would leave a file in its working directory.
	command := fmt.Sprintf("JFR.start name=%s settings=none duration=%ds maxsize=%d filename=/dev/null",
		started.name, term/time.Second, keptSize)
	command += enable(events.SubmitFailed, true)
	if r.opts.Lifecycle {
		command += enable(events.Start, false) + enable(events.End, false)
	}
	answer, err := r.jcmd(ctx, command)
	if err == nil && !strings.Contains(answer, "Started recording") {
		err = refusal(command, answer)
	}
	return started, err
}

// enable returns the arguments of JFR.start that turn on a kind of event.
func enable(kind events.Kind, withStack bool) string {
	return fmt.Sprintf(" +%[1]s#enabled=true +%[1]s#stackTrace=%[2]t", jfrchunk.EventClasses[kind], withStack)
}

// stop stops a lease, also after the watch has ended. A JVM that does not answer in time
// finds the command when it goes on, and a lease that cannot be stopped ends by itself.
func (r *recorder) stop(l lease) {
	if l.name == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), graceTime)
	defer cancel()
	if _, err := r.jcmd(ctx, "JFR.stop name="+l.name); err != nil && r.process.Check() == nil {
		r.tellOnce("unconfirmed", fmt.Sprintf("process %d has not confirmed the end of the flight recording %s, "+
			"so its last events may be missing; the recording ends by itself", r.process.PID, l.name))
	}
}
