//go:build linux

package flight

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/testtarget"
)

func TestTheLastEventsArriveAndNothingIsLeft(t *testing.T) {
	forEachJDK(t, func(t *testing.T, jdk testtarget.JDK) {
		log := filepath.Join(t.TempDir(), "log")
		j := startTarget(t, jdk, "submits", "-Xlog:attach*=debug:file="+log)
		w := j.watch(t, false)
		w.awaitRecording(t)
		j.Step(t)
		got := w.end(t)
		wantFailedSubmits(t, got, 5)
		if got.Started != 0 || w.told() != "" {
			t.Errorf("got %d starts and the notes %q, want neither", got.Started, w.told())
		}

		text, err := os.ReadFile(log)
		check(t, err)
		commands := strings.Count(string(text), "executing command jcmd")
		unstreamed := strings.Count(string(text), "executing command jcmd, streaming output: 0")
		if jdk.Release >= firstStreaming && (commands == 0 || unstreamed != commands) {
			t.Errorf("the JVM streamed:\n%s", text)
		}
		chunks, _ := filepath.Glob(j.tmpdir + "/*/*")
		if left := j.jcmd(t, "JFR.check"); strings.Contains(left, namePrefix) || chunks != nil {
			t.Errorf("the watch has left %q, and:\n%s", chunks, left)
		}
	})
}

func TestTheLastEventsOfAJVMThatExitsArrive(t *testing.T) {
	forEachJDK(t, func(t *testing.T, jdk testtarget.JDK) {
		j := startTarget(t, jdk, "submits")
		w := j.watch(t, true)
		w.awaitRecording(t)
		j.Step(t)
		j.hasEnded = true
		j.Stop(t)
		testtarget.Await(t, "Record to return", w.hasReturned)
		got := w.end(t)
		wantFailedSubmits(t, got, 5)
		if got.Started != 3 || got.Ended[events.Ended] != 3 || got.Duration.Sum < 0.09 {
			t.Errorf("got %+v, want three tasks of 30 ms or more", got)
		}
	})
}

func TestEventsCountOnceAcrossChunksAndARenewal(t *testing.T) {
	forEachJDK(t, func(t *testing.T, jdk testtarget.JDK) {
		j := startTarget(t, jdk, "submits")
		w := j.watch(t, true)
		w.awaitRecording(t)
		chunks := func() string {
			names, _ := filepath.Glob(j.tmpdir + "/*/*.jfr")
			return strings.Join(names, " ")
		}
		// The first chunk is deleted when the first lease has been stopped.
		first, steps := chunks(), 1
		testtarget.Await(t, "a renewal", func() bool {
			j.Step(t)
			steps++
			return !strings.Contains(chunks(), first)
		})
		j.Step(t)
		if running := j.jcmd(t, "JFR.check"); strings.Count(running, namePrefix) != 1 {
			t.Errorf("want one lease:\n%s", running)
		}
		got := w.end(t)
		wantFailedSubmits(t, got, 5*steps)
		if want := uint64(3 * steps); got.Started != want || got.Ended[events.Ended] != want || w.told() != "" {
			t.Errorf("got %+v and the notes %q, want %d tasks", got, w.told(), want)
		}
	})
}

func TestALeaseIsLongOnlyBesideTheUsersRecordingWithoutLifecycle(t *testing.T) {
	t.Parallel()
	j := startTarget(t, newestJDK(t), "idle")
	wantTerm := func(lifecycle bool, term string) {
		t.Helper()
		w := j.watch(t, lifecycle)
		w.awaitRecording(t)
		if running := j.jcmd(t, "JFR.check"); !strings.Contains(running, " duration="+term+" maxsize=24") {
			t.Errorf("want a lease of %s and 24 MB:\n%s", term, running)
		}
		w.end(t)
	}
	wantTerm(false, "40s")
	j.jcmd(t, "JFR.start", "name=own")
	wantTerm(false, "15m")
	wantTerm(true, "40s")
}

func TestARefusedJVMNoticesNothing(t *testing.T) {
	t.Parallel()
	j := startTarget(t, newestJDK(t), "idle")
	wantRefusal := func(phrase string) {
		t.Helper()
		j.watch(t, false).wantError(t, phrase)
		j.wantUntouched(t)
	}
	j.flags = []string{"DisableAttachMechanism"}
	wantRefusal("attach disabled")
	j.flags, j.embedded = nil, true
	wantRefusal("-XX:+StartAttachListener")
	j.embedded = false
	j.memoryRecording.Store(true)
	wantRefusal("in-memory recording")
	j.memoryRecording.Store(false)

	withLimit := func(resource int, value uint64, test func()) {
		var old unix.Rlimit
		check(t, unix.Prlimit(j.PID, resource, nil, &old))
		check(t, unix.Prlimit(j.PID, resource, &unix.Rlimit{Cur: value, Max: old.Max}, nil))
		test()
		check(t, unix.Prlimit(j.PID, resource, &old, nil))
	}
	withLimit(unix.RLIMIT_NOFILE, 30, func() { wantRefusal("RLIMIT_NOFILE") })
	withLimit(unix.RLIMIT_FSIZE, 1000, func() { j.watch(t, false).wantError(t, "RLIMIT_FSIZE") })

	// The control: with nothing against it, the same JVM records.
	w := j.watch(t, false)
	w.awaitRecording(t)
	w.end(t)
}

func TestAJVMThatASignalWouldKillGetsNone(t *testing.T) {
	t.Parallel()
	j := startTarget(t, newestJDK(t), "idle", "-Xrs")
	w := j.watch(t, false)
	w.awaitRecording(t)
	w.end(t)
	check(t, os.Remove(fmt.Sprint("/tmp/.java_pid", j.PID)))
	j.watch(t, false).wantError(t, "-Xrs")
}

func TestAJVMWithoutARecorderIsRefused(t *testing.T) {
	forEachJDK(t, func(t *testing.T, jdk testtarget.JDK) {
		startTarget(t, jdk, "idle", "-XX:-FlightRecorder").watch(t, false).wantError(t, "Flight Recorder is disabled")
	})
}

func TestAStoppedOrPausedJVMIsWaitedFor(t *testing.T) {
	t.Parallel()
	j := startTarget(t, newestJDK(t), "submits")
	j.signal(t, syscall.SIGSTOP)
	w := j.watch(t, false)
	testtarget.Await(t, "the note", func() bool { return strings.Contains(w.told(), "kill -CONT") })
	j.wantUntouched(t)

	j.inPause.Store(true)
	looks := j.looks.Load()
	testtarget.Await(t, "a look at the pause", func() bool { return j.looks.Load() > looks+1 })
	j.signal(t, syscall.SIGCONT)
	testtarget.Await(t, "more looks", func() bool { return j.looks.Load() > looks+10 })
	j.wantUntouched(t)

	j.inPause.Store(false)
	w.awaitRecording(t)
	j.Step(t)
	wantFailedSubmits(t, w.end(t), 5)
}

// A stop that begins after the checks stands in for a long pause.
func TestAJVMThatTakesTheSignalLatePrintsNoThreads(t *testing.T) {
	t.Parallel()
	j := startTarget(t, newestJDK(t), "idle")
	checked, stopped := make(chan struct{}), make(chan struct{})
	j.beforeSignal = func() {
		close(checked)
		<-stopped
	}
	w := j.watch(t, false)
	<-checked
	j.signal(t, syscall.SIGSTOP)
	close(stopped)

	exists := func(prefix string) bool {
		_, err := os.Stat(fmt.Sprint(prefix, j.PID))
		return err == nil
	}
	testtarget.Await(t, "the trigger file", func() bool { return exists("/tmp/.attach_pid") })
	w.cancel()
	testtarget.Await(t, "Record to return", w.hasReturned)
	j.signal(t, syscall.SIGCONT)
	testtarget.Await(t, "the listener", func() bool { return exists("/tmp/.java_pid") })
	check(t, os.Remove(fmt.Sprint("/tmp/.attach_pid", j.PID)))
}

func TestALeaseInAStoppedJVMEndsWhenThatGoesOn(t *testing.T) {
	forEachJDK(t, func(t *testing.T, jdk testtarget.JDK) {
		j := startTarget(t, jdk, "idle")
		w := j.watch(t, false)
		w.awaitRecording(t)
		j.signal(t, syscall.SIGSTOP)
		w.end(t)
		j.signal(t, syscall.SIGCONT)
		left := j.jcmd(t, "JFR.check")
		if strings.Contains(left, namePrefix) || !strings.Contains(w.told(), "confirmed") {
			t.Errorf("got the notes %q, and:\n%s", w.told(), left)
		}
	})
}

func TestANewInMemoryRecordingStopsTheLease(t *testing.T) {
	t.Parallel()
	j := startTarget(t, newestJDK(t), "submits")
	w := j.watch(t, false)
	w.awaitRecording(t)
	j.Step(t)
	j.memoryRecording.Store(true)
	w.wantError(t, "in-memory recording")
	wantFailedSubmits(t, w.counts(), 5)
	if left := j.jcmd(t, "JFR.check"); strings.Contains(left, namePrefix) {
		t.Error(left)
	}
}

func TestARepositoryElsewhereIsFound(t *testing.T) {
	forEachJDK(t, func(t *testing.T, jdk testtarget.JDK) {
		odd := filepath.Join(t.TempDir(), `a b=c:"d"#`)
		check(t, os.Mkdir(odd, 0o700))
		for _, option := range []string{
			"-Djava.io.tmpdir=" + odd,
			"-XX:FlightRecorderOptions:repository=" + filepath.Join(t.TempDir(), "new"),
		} {
			j := startTarget(t, jdk, "submits", "-Duser.language=de", option)
			w := j.watch(t, false)
			w.awaitRecording(t)
			j.Step(t)
			wantFailedSubmits(t, w.end(t), 5)
		}
	})
}

func TestLinksThatAJVMPlantsAreNotFollowed(t *testing.T) {
	t.Parallel()
	j := startTarget(t, newestJDK(t), "idle")
	bait := filepath.Join(t.TempDir(), "bait")
	for _, prefix := range []string{"/tmp/.attach_pid", "/tmp/.java_pid"} {
		link := fmt.Sprint(prefix, j.PID)
		check(t, os.Symlink(bait, link))
		j.watch(t, false).wantError(t, link)
		check(t, os.Remove(link))
	}
	if _, err := os.Lstat(bait); err == nil {
		t.Error("the link was followed")
	}
}
