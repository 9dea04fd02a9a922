//go:build linux

package flight

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/proc"
	"github.com/vtdiag/vtdiag/internal/testtarget"
	"github.com/vtdiag/vtdiag/internal/watch/poll"
)

// A target is a real JVM that runs testdata/Recorded.java. The test says what its memory would show.
type target struct {
	*testtarget.Process
	jdk     testtarget.JDK
	process *proc.Process
	// tmpdir is its java.io.tmpdir.
	tmpdir string
	// hasEnded says that the test has ended it on purpose.
	hasEnded bool

	flags                    []string
	embedded                 bool
	memoryRecording, inPause atomic.Bool
	// looks counts the calls of HasMemoryRecording.
	looks        atomic.Int64
	beforeSignal func()
}

func (j *target) Release() int                    { return j.jdk.Release }
func (j *target) Flag(name string) bool           { return slices.Contains(j.flags, name) }
func (j *target) HasStarted(context.Context) bool { return true }

// Launched is asked just before the signal is sent.
func (j *target) Launched() bool {
	if j.beforeSignal != nil {
		j.beforeSignal()
	}
	return !j.embedded
}

func (j *target) HasMemoryRecording(context.Context) (bool, error) {
	j.looks.Add(1)
	if j.inPause.Load() {
		return false, errors.New("in a pause")
	}
	return j.memoryRecording.Load(), nil
}

func forEachJDK(t *testing.T, test func(*testing.T, testtarget.JDK)) {
	t.Parallel()
	for _, jdk := range testtarget.JDKs(t) {
		t.Run(strconv.Itoa(jdk.Release), func(t *testing.T) {
			t.Parallel()
			test(t, jdk)
		})
	}
}

func newestJDK(t *testing.T) testtarget.JDK {
	t.Helper()
	jdks := testtarget.JDKs(t)
	return jdks[len(jdks)-1]
}

// startTarget starts a JVM that must live until the test ends, and print nothing but its own lines.
func startTarget(t *testing.T, jdk testtarget.JDK, scenario string, options ...string) *target {
	t.Helper()
	j := &target{jdk: jdk, tmpdir: t.TempDir()}
	j.Process = testtarget.Start(t, jdk.Tool("java"), slices.Concat([]string{
		"--add-opens=java.base/java.lang=ALL-UNNAMED", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1",
		"-Djava.io.tmpdir=" + j.tmpdir,
	}, options, []string{"testdata/Recorded.java", scenario})...)
	var err error
	j.process, err = proc.Open(j.PID)
	check(t, err)
	t.Cleanup(func() {
		defer j.process.Close()
		if !j.hasEnded {
			j.Step(t)
			j.Stop(t)
		}
	})
	return j
}

func (j *target) jcmd(t *testing.T, command ...string) string {
	t.Helper()
	output, err := exec.Command(j.jdk.Tool("jcmd"), append([]string{strconv.Itoa(j.PID)}, command...)...).Output()
	check(t, err)
	return string(output)
}

func (j *target) signal(t *testing.T, signal syscall.Signal) {
	t.Helper()
	check(t, syscall.Kill(j.PID, signal))
	if signal == syscall.SIGSTOP {
		testtarget.Await(t, "the stop", func() bool { return strings.Trim(j.ThreadStates(t), "T") == "" })
	}
}

// wantUntouched fails if the JVM has been signalled or attached to.
func (j *target) wantUntouched(t *testing.T) {
	t.Helper()
	for _, name := range []string{"/tmp/.attach_pid", "/tmp/.java_pid"} {
		if _, err := os.Lstat(fmt.Sprint(name, j.PID)); err == nil {
			t.Errorf("%s%d exists", name, j.PID)
		}
	}
}

// A background is a call of Record that runs in the background.
type background struct {
	stream events.Stream
	cancel func()
	done   chan struct{}
	err    error

	mu    sync.Mutex
	notes []string
	// tasks is nil until the recording has begun.
	tasks *events.TaskStats
}

func (j *target) watch(t *testing.T, lifecycle bool) *background {
	ctx, cancel := context.WithCancel(t.Context())
	w := &background{cancel: cancel, done: make(chan struct{})}
	opts := poll.Options{Submits: true, Lifecycle: lifecycle, Sink: w}
	go func() {
		defer close(w.done)
		w.err = Record(ctx, j.process, j, opts)
	}()
	t.Cleanup(func() { <-w.done })
	return w
}

func (w *background) hasReturned() bool {
	select {
	case <-w.done:
		return true
	default:
		return false
	}
}

func (w *background) CountTasks(name string, _ bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.tasks = &events.TaskStats{Name: name, SubmitFailed: map[events.Reason]uint64{}, Ended: map[events.Outcome]uint64{}}
}

func (w *background) Publish(e events.Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch e.Kind {
	case events.SubmitFailed:
		w.tasks.SubmitFailed[e.Reason]++
	case events.Start:
		w.tasks.Started++
	case events.End:
		w.tasks.Ended[e.Outcome]++
		if e.Duration > 0 {
			w.tasks.Duration.Add(e.Duration)
		}
	}
	w.stream.Publish(e)
}

func (w *background) isRecording() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.tasks != nil
}

// counts returns a copy of the counters.
func (w *background) counts() events.TaskStats {
	w.mu.Lock()
	defer w.mu.Unlock()
	counts := *w.tasks
	counts.SubmitFailed, counts.Ended = maps.Clone(counts.SubmitFailed), maps.Clone(counts.Ended)
	return counts
}

func (w *background) Tell(note string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.notes = append(w.notes, note)
}

func (w *background) told() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.Join(w.notes, "\n")
}

func (w *background) awaitRecording(t *testing.T) {
	t.Helper()
	testtarget.Await(t, "the recording", func() bool { return w.isRecording() || w.hasReturned() })
	if w.hasReturned() {
		t.Fatalf("Record returned %v", w.err)
	}
}

// end ends the watch, and returns its counts.
func (w *background) end(t *testing.T) events.TaskStats {
	t.Helper()
	w.cancel()
	<-w.done
	check(t, w.err)
	return w.counts()
}

func (w *background) wantError(t *testing.T, phrase string) {
	t.Helper()
	testtarget.Await(t, "Record to return", w.hasReturned)
	if w.err == nil || !strings.Contains(w.err.Error(), phrase) {
		t.Errorf("Record returned %v, want %q", w.err, phrase)
	}
}

func wantFailedSubmits(t *testing.T, got events.TaskStats, want int) {
	t.Helper()
	if n := got.SubmitFailed[events.SubmitRejected]; n != uint64(want) {
		t.Errorf("got %d failed submits, want %d", n, want)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
