//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// This file tests -jfr and -lifecycle. Every JVM has to survive, and a step shows
// that it has printed nothing either.

const recordedSource = "../internal/jvm/flight/testdata/Recorded.java"

// recordedOptions let a JVM run Recorded.java cheaply, and start no thread of its own accord.
var recordedOptions = []string{
	"--add-opens=java.base/java.lang=ALL-UNNAMED", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1",
	"-XX:-UseDynamicNumberOfCompilerThreads",
}

// A recordedJVM runs a scenario of Recorded.java.
type recordedJVM struct {
	*testtarget.Process
	jdk testtarget.JDK
}

func startRecorded(t *testing.T, jdk testtarget.JDK, scenario string, options ...string) recordedJVM {
	t.Helper()
	tmpdir := "-Djava.io.tmpdir=" + t.TempDir()
	args := slices.Concat(recordedOptions, options, []string{tmpdir, recordedSource, scenario})
	return recordedJVM{testtarget.Start(t, jdk.Tool("java"), args...), jdk}
}

// recordings returns what the JVM says of its flight recordings.
func (j recordedJVM) recordings(t *testing.T) string {
	t.Helper()
	return run(t, command(t, j.jdk.Tool("jcmd"), pid(j.Process), "JFR.check")).output(t)
}

func (j recordedJVM) awaitLease(t *testing.T) {
	t.Helper()
	testtarget.Await(t, "the lease", func() bool { return strings.Contains(j.recordings(t), "vtdiag-") })
}

// kindsInRecording returns the number of events of each kind, as the JDK reads a file.
func kindsInRecording(t *testing.T, jdk testtarget.JDK, file string) map[events.Kind]int {
	t.Helper()
	kinds := map[string]events.Kind{
		"jdk.VirtualThreadStart":        events.Start,
		"jdk.VirtualThreadEnd":          events.End,
		"jdk.VirtualThreadSubmitFailed": events.SubmitFailed,
	}
	const wanted = "VirtualThreadStart,VirtualThreadEnd,VirtualThreadSubmitFailed"
	text := run(t, command(t, jdk.Tool("jfr"), "print", "--json", "--events", wanted, file)).output(t)
	var printed struct {
		Recording struct{ Events []struct{ Type string } }
	}
	check(t, json.Unmarshal([]byte(text), &printed))
	counts := map[events.Kind]int{}
	for _, e := range printed.Recording.Events {
		counts[kinds[e.Type]]++
	}
	return counts
}

// The user's own recording is the truth, and has to outlive the watch.
func TestJFREventsCountAsInTheUsersOwnRecording(t *testing.T) {
	forEachJDK(t, func(t *testing.T, jdk testtarget.JDK) {
		for flag, want := range map[string]map[events.Kind]int{
			"-jfr":       {events.SubmitFailed: 5},
			"-lifecycle": {events.SubmitFailed: 5, events.Start: 3, events.End: 3},
		} {
			file := filepath.Join(t.TempDir(), "own.jfr")
			j := startRecorded(t, jdk, "submits", "-XX:StartFlightRecording:name=own,filename="+file)
			b := inBackground(t, vtdiag(t, "pins", pid(j.Process), "-format", "json", flag))
			j.awaitLease(t)
			j.Step(t)
			got := map[events.Kind]int{}
			for _, e := range decodeEvents(t, b.interrupt(t)) {
				switch {
				case e.Kind == events.Pinned: // A busy machine can hold a carrier while it loads a class.
					continue
				case e.Kind == events.SubmitFailed && e.Site.Function != "Recorded.submit":
					t.Errorf("%+v has the wrong site", e)
				case e.Kind == events.End && e.Duration < 30*time.Millisecond:
					t.Errorf("%+v is shorter than its sleep", e)
				}
				got[e.Kind]++
			}
			if left := j.recordings(t); strings.Contains(left, "vtdiag-") || !strings.Contains(left, "name=own") {
				t.Errorf("after the watch the recordings are:\n%s", left)
			}
			j.Stop(t)
			wantEqual(t, "events with "+flag, got, want)
			wantEqual(t, "events in the user's recording", kindsInRecording(t, jdk, file), want)
		}
	})
}

func TestJFRGivesServeTheFailedSubmits(t *testing.T) {
	t.Parallel()
	j := startRecorded(t, testtarget.JDKs(t)[0], "submits")
	s := serve(t, "-jfr", pid(j.Process))
	s.awaitMetric(t, `vtdiag_submit_failed_total{.*reason="rejected".*} 0`)
	j.Step(t)
	s.awaitMetric(t, `vtdiag_submit_failed_total{.*reason="rejected".*} 5`)
	j.Stop(t)
}

func TestJFRWaitsForAJVMThatIsStarting(t *testing.T) {
	forEachJDK(t, func(t *testing.T, jdk testtarget.JDK) {
		tmpdir := t.TempDir()
		java := slices.Concat([]string{jdk.Tool("java"), "-Djava.io.tmpdir=" + tmpdir}, recordedOptions)
		cmd := vtdiag(t, slices.Concat([]string{"run", "-jfr", "--"}, java, []string{recordedSource, "idle"})...)
		stdin, err := cmd.StdinPipe()
		check(t, err)
		b := inBackground(t, cmd)
		b.await(t, "ready")
		testtarget.Await(t, "a chunk", func() bool { return hasChunk(tmpdir) })
		check(t, stdin.Close())
		output := b.wait(t)
		if strings.Contains(output, "no flight recording") || strings.Contains(output, "thread dump") {
			t.Error(output)
		}
	})
}

func hasChunk(tmpdir string) bool {
	chunks, _ := filepath.Glob(tmpdir + "/*/*.jfr")
	return chunks != nil
}

func TestJFREndsByItselfAfterAKill(t *testing.T) {
	t.Parallel()
	tmpdir := t.TempDir()
	j := startRecorded(t, testtarget.JDKs(t)[0], "idle", "-XX:FlightRecorderOptions:repository="+tmpdir)
	b := inBackground(t, vtdiag(t, "pins", "-jfr", pid(j.Process)))
	j.awaitLease(t)
	check(t, b.cmd.Process.Kill())
	wantEqual(t, "whether it still records", hasChunk(tmpdir), true)
	testtarget.Await(t, "the lease to end", func() bool { return !hasChunk(tmpdir) })
	j.Step(t)
	j.Stop(t)
}

func TestJFRSparesAnInMemoryRecording(t *testing.T) {
	forEachJDK(t, func(t *testing.T, jdk testtarget.JDK) {
		j := startRecorded(t, jdk, "in-memory")
		b := inBackground(t, vtdiag(t, "pins", "-jfr", pid(j.Process)))
		b.await(t, "has no flight recording")
		wantPhrases(t, "the trace", b.interrupt(t), "in-memory recording", "disk=true")
		j.Step(t)
		wantPhrases(t, "the JVM's count", j.Stop(t), "kept 700\n")
	})
}

func TestJFRRefusesAJVMWithAttachDisabled(t *testing.T) {
	t.Parallel()
	// Only the JVM's memory shows an option that it has taken from a file.
	options := filepath.Join(t.TempDir(), "options")
	check(t, os.WriteFile(options, []byte("-XX:-UsePerfData -XX:+DisableAttachMechanism"), 0o600))
	j := startRecorded(t, testtarget.JDKs(t)[0], "idle", "@"+options)
	b := inBackground(t, vtdiag(t, "pins", "-jfr", pid(j.Process)))
	b.await(t, "has no flight recording")
	wantPhrases(t, "the trace", b.interrupt(t), "attach disabled")
	j.Step(t)
	j.Stop(t)
}

// A confinedJVM runs Recorded.java as another user, with namespaces of its own, a /tmp of
// 160 MB and 1,000 inodes, and a /tmp/small of 8 MB, which the option @/tmp/small.options
// makes its java.io.tmpdir. Around it is a second pid namespace, in which vtdiag sees
// nothing else. The embedded process is that namespace's first.
type confinedJVM struct {
	*testtarget.Process
	// tmp is its /tmp, as the test sees it.
	tmp string
}

// confinedPID is the JVM's pid in the outer namespace, after a shell and unshare.
const confinedPID = "3"

func startConfined(t *testing.T, jdk testtarget.JDK, scenario string, options ...string) confinedJVM {
	t.Helper()
	if !isRoot() {
		testtarget.Skip(t, "a JVM of another user needs root")
	}
	// The JDK may be in a folder that only root can enter, and have links to its neighbours.
	java := jdk.Tool("java")
	if strings.HasSuffix(jdk.Home, "/lib/jvm") {
		java = "/tmp/jdk/lib/jvm/bin/java"
	}
	const confine = `mount -t tmpfs -o mode=1777,size=160m,nr_inodes=1000 none "$1" && mkdir "$1/jdk" "$1/small" &&
		mount -t tmpfs -o mode=1777,size=8m none "$1/small" && mount --bind "$2/../.." "$1/jdk" &&
		echo -Djava.io.tmpdir=/tmp/small >"$1/small.options" &&
		install -m 644 "$3" "$1" && mount --rbind "$1" /tmp && shift 3 && cd / && exec "$@"`
	p := testtarget.StartUnder(t, isolated(t, slices.Concat(
		[]string{"sh", "-c", `"$@"; exit $?`, "sh", "unshare", "-pf", "--mount-proc"},
		[]string{"sh", "-c", confine, "sh", t.TempDir(), jdk.Home, recordedSource},
		unprivileged(t, java), recordedOptions, options, []string{"/tmp/Recorded.java", scenario},
	)...))
	return confinedJVM{p, "/proc/" + pid(p) + "/root/proc/" + confinedPID + "/root/tmp"}
}

// pins returns the command that watches the JVM.
func (j confinedJVM) pins(t *testing.T, flags ...string) *exec.Cmd {
	t.Helper()
	return beside(t, j.Process, append([]string{testtarget.CLI(t), "pins", confinedPID}, flags...)...)
}

// wantRefusal checks that -jfr is refused with the phrases, and that the JVM has noticed nothing.
func (j confinedJVM) wantRefusal(t *testing.T, phrases ...string) {
	t.Helper()
	b := inBackground(t, j.pins(t, "-jfr"))
	b.await(t, "has no flight recording")
	wantPhrases(t, "the refusal", readFile(t, b.log), phrases...)
	j.wantNoFiles(t, ".attach_pid*", ".java_pid*")
	j.Step(t)
}

func (j confinedJVM) wantNoFiles(t *testing.T, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		found, err := filepath.Glob(j.tmp + "/" + pattern)
		check(t, err)
		wantEqual(t, "files", found, nil)
	}
}

// fillTo writes to a file in the JVM's /tmp until only so many megabytes are free there.
func (j confinedJVM) fillTo(t *testing.T, megabytes int64) {
	t.Helper()
	var stat unix.Statfs_t
	check(t, unix.Statfs(j.tmp, &stat))
	if stat.Type != unix.TMPFS_MAGIC || int64(stat.Blocks)*stat.Bsize > 160<<20 {
		t.Fatalf("%s is not the small tmpfs", j.tmp)
	}
	file, err := os.CreateTemp(j.tmp, "filler")
	check(t, err)
	defer file.Close()
	check(t, unix.Fallocate(int(file.Fd()), 0, 0, int64(stat.Bavail)*stat.Bsize-megabytes<<20))
}

func TestJFRCrossesUsersAndNamespacesAndLeavesNothing(t *testing.T) {
	forEachJDK(t, func(t *testing.T, jdk testtarget.JDK) {
		j := startConfined(t, jdk, "submits")
		b := inBackground(t, j.pins(t, "-jfr"))
		testtarget.Await(t, "a failed submit", func() bool {
			j.Step(t)
			return strings.Contains(readFile(t, b.log), "Recorded.submit")
		})
		// nsenter passes no signal on to its child, which is vtdiag.
		for _, child := range testtarget.Children(t, b.cmd.Process.Pid) {
			check(t, unix.Kill(child, unix.SIGTERM))
		}
		if trace := b.wait(t); strings.Contains(trace, "flight recording") {
			t.Error(trace)
		}
		// The JVM keeps its socket, its counters and an empty repository until it exits.
		j.wantNoFiles(t, ".attach_pid*", "*/*.jfr")
		j.Stop(t)
	})
}

func TestJFRRefusesAJVMAtItsThreadLimit(t *testing.T) {
	forEachJDK(t, func(t *testing.T, jdk testtarget.JDK) {
		j := startConfined(t, jdk, "idle")
		threads, err := os.ReadDir("/proc/" + pid(j.Process) + "/root/proc/" + confinedPID + "/task")
		check(t, err)
		// Other processes of the same user take the room that the JVM alone would have.
		const others = 50
		script := fmt.Sprintf("for i in $(seq %d); do sleep 600 >/dev/null 2>&1 & done", others)
		run(t, beside(t, j.Process, unprivileged(t, "sh", "-c", script)...)).output(t)
		limit := len(threads) + others
		prlimit := unprivileged(t, "prlimit", "--pid", confinedPID, fmt.Sprint("--nproc=", limit))
		run(t, beside(t, j.Process, prlimit...)).output(t)

		j.wantRefusal(t, "thread limit", "RLIMIT_NPROC", fmt.Sprintf("%d of %d", limit, limit))
		j.Stop(t)
	})
}

func TestJFRRefusesAJVMThatIsShortOfDisk(t *testing.T) {
	forEachJDK(t, func(t *testing.T, jdk testtarget.JDK) {
		j := startConfined(t, jdk, "idle")
		j.fillTo(t, 100)
		j.wantRefusal(t, "short of disk", "/tmp has 100 MB free")
		j.fillTo(t, 0)
		j.wantRefusal(t, "short of disk", "/tmp has 0 MB free")
		j.Stop(t)
	})
}

func TestJFRRefusesAJVMThatIsShortOfInodes(t *testing.T) {
	t.Parallel()
	j := startConfined(t, testtarget.JDKs(t)[0], "idle")
	for i := range 960 {
		check(t, os.WriteFile(fmt.Sprint(j.tmp, "/empty", i), nil, 0o600))
	}
	j.wantRefusal(t, "short of disk", "inodes")
	j.Stop(t)
}

func TestJFRChecksARepositoryOnAnotherDisk(t *testing.T) {
	forEachJDK(t, func(t *testing.T, jdk testtarget.JDK) {
		j := startConfined(t, jdk, "idle", "-XX:FlightRecorderOptions:repository=/tmp/small")
		j.wantRefusal(t, "/tmp/small has 8 MB free")
		j.Stop(t)

		// Only the JVM can say what a file of options holds.
		j = startConfined(t, jdk, "idle", "@/tmp/small.options")
		b := inBackground(t, j.pins(t, "-jfr"))
		b.await(t, "/tmp/small has 8 MB free")
		j.wantNoFiles(t, "small/*")
		j.Stop(t)
	})
}

func TestJFRStopsBeforeTheDiskIsFull(t *testing.T) {
	forEachJDK(t, func(t *testing.T, jdk testtarget.JDK) {
		j := startConfined(t, jdk, "churn")
		b := inBackground(t, j.pins(t, "-lifecycle"))
		testtarget.Await(t, "a chunk", func() bool { return hasChunk(j.tmp) })
		// The recording itself takes the rest of the way to its limit of 68 MB.
		j.fillTo(t, 72)
		j.Step(t)
		b.await(t, "is filling up")
		j.wantNoFiles(t, "*/*.jfr")

		j.fillTo(t, 0)
		j.Step(t)
		j.Stop(t)
	})
}
