//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/testtarget"
)

func printed(t *testing.T, file string, flags ...string) []events.Event {
	t.Helper()
	return decodeEvents(t, run(t, vtdiag(t, append([]string{"print", file, "-format", "json"}, flags...)...)).stdout)
}

// recordRounds returns a recording of the scenario "rounds", with the time that the scenario
// says it spent in C, and how far a busy machine may have put the recording off that.
func recordRounds(t *testing.T, rounds int) (file string, inC, cpuWait time.Duration) {
	t.Helper()
	file, record := filepath.Join(t.TempDir(), "rounds.jfr"), recordPath(t)
	p := start(t, "rounds", strconv.Itoa(rounds), record)
	recorder := inBackground(t, vtdiag(t, "record", pid(p), "-o", file))
	measureCPUWait := testtarget.MeasureCPUWait(t, p.PID, recorder.cmd.Process.Pid)
	seen := func() []events.Event { return printed(t, file) }
	pinAsControl(t, p, seen)
	goSites.play(t, p, rounds, func(site string) int { return countPins(seen(), site) })
	goSites.awaitEnds(t, rounds, seen)
	cpuWait = measureCPUWait()
	p.Stop(t)
	wantPhrases(t, "the output", recorder.wait(t), fmt.Sprintf("Recorded %d events", 3*rounds+1))
	for _, call := range readCalls(t, record)[goSites[events.Cgo]] {
		inC += call.took()
	}
	return file, inC, cpuWait
}

func TestJavasToolsCountEachPinOfAGoRecordingOnce(t *testing.T) {
	t.Parallel()
	const rounds = 3
	const pins = 3*rounds + 1 // One is the control.
	file, inC, cpuWait := recordRounds(t, rounds)
	wantEqual(t, "pins", len(printed(t, file, "-events", "pinned")), pins)
	wantEqual(t, "starts and ends", len(printed(t, file, "-events", "start,jdk.VirtualThreadEnd")), 0)

	for _, jdk := range testtarget.JDKs(t) {
		wantEqual(t, "jfr print", jfrCounts(t, jdk, file), map[string]int{"jdk.VirtualThreadPinned": pins})
		sum := func(pattern string, args ...string) (n int) {
			text := run(t, command(t, append([]string{jdk.Tool("jfr")}, args...)...)).output(t)
			for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
				count, _ := strconv.Atoi(match[1])
				n += count
			}
			return n
		}
		wantEqual(t, "jfr summary", sum(`VirtualThreadPinned +(\d+)`, "summary", file), pins)
		wantEqual(t, "jfr view", sum(`main.\w+\(\) +(\d+)`, "view", "pinned-threads", file), pins)
		wantEqual(t, "the other kinds", jfrCounts(t, jdk, "../events/jfr/testdata/v1.jfr"), map[string]int{
			"jdk.VirtualThreadStart": 1, "jdk.VirtualThreadEnd": 1,
			"jdk.VirtualThreadPinned": 2, "jdk.VirtualThreadSubmitFailed": 1,
		})
	}

	profile := filepath.Join(t.TempDir(), "pins.pb.gz")
	summary := run(t, vtdiag(t, "print", file, "-o", profile)).output(t)
	wantPhrases(t, "the summary", summary, fmt.Sprintf("%d pins at 4 sites", pins))
	got := parseProfile(t, readFile(t, profile))
	secondsInC := threadsIn(got, `state:\[cgo\].*main.waitInC`) * time.Duration(got.DurationNanos).Seconds()
	wantNear(t, "seconds in C", secondsInC, inC.Seconds(), (rounds*defaultThreshold + 2*cpuWait).Seconds())
}

func TestAnAgentsRecordingSurvivesAKillAndARestart(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "app.jfr")
	for _, name := range []string{file, strings.Replace(file, "app.jfr", "app.1.jfr", 1)} {
		p := testtarget.Start(t, testtarget.Build(t, testtarget.Options{Agent: true}), "-pin-recording", file, "tasks")
		testtarget.Await(t, "the pins", func() bool { return len(printed(t, name, "-events", "pinned")) == 4 })
		process, err := os.FindProcess(p.PID)
		check(t, err)
		check(t, process.Kill())
		p.Wait(t)
		text := run(t, vtdiag(t, "print", name, "-stacks")).output(t)
		wantPhrases(t, "the text", text, "still pinned (syscall)", `"query"`, "> main.readEmptyPipe")
	}
}

func TestRecordKeepsAnExistingFile(t *testing.T) {
	t.Parallel()
	p, file := start(t, "pinned", "2"), filepath.Join(t.TempDir(), "old.jfr")
	check(t, os.WriteFile(file, []byte("precious"), 0o600))
	run(t, vtdiag(t, "record", pid(p), "-o", file)).wantError(t, statusFailed, "exists")
	run(t, vtdiag(t, "record", "2147483647", "-o", file, "-overwrite")).wantError(t, statusFailed, "no such process")
	wantEqual(t, "the file", readFile(t, file), "precious")

	recorder := inBackground(t, vtdiag(t, "record", pid(p), "-o", file, "-overwrite"))
	testtarget.Await(t, "the pins", func() bool { return len(printed(t, file)) >= 2 })
	recorder.interrupt(t)
	if pins := printed(t, file); len(pins) != 2 || !pins[0].Ongoing || !pins[0].AtLeast {
		t.Errorf("got %+v, want two pins that go on", pins)
	}
}

func TestAFullDiskLeavesARecordingReadable(t *testing.T) {
	t.Parallel()
	const script = `mount -t tmpfs -o size=8k none "$1" && exec "$2" periodic`
	dir := t.TempDir()
	p := testtarget.StartUnder(t, isolated(t, "sh", "-c", script, "sh", dir, testtarget.Build(t, testtarget.Options{})))
	file := filepath.Join(dir, "a.jfr")
	recorded := run(t, beside(t, p, testtarget.CLI(t), "record", "1", "-o", file))
	wantEqual(t, "the status of record", recorded.status, statusFailed)
	wantPhrases(t, "the error", recorded.stderr, "no space left")
	summary := run(t, beside(t, p, testtarget.CLI(t), "print", file, "-summary"))
	wantEqual(t, "the status of print", summary.status, 0)
	wantPhrases(t, "the summary", summary.stdout, "at 3 sites")
}

func TestPrintReadsWhatACrashedJVMLeft(t *testing.T) {
	forEachJDK(t, func(t *testing.T, jdk testtarget.JDK) {
		dir := t.TempDir()
		options := []string{"-XX:StartFlightRecording", "-XX:FlightRecorderOptions=repository=" + dir, "-XX:-UsePerfData"}
		p := jdk.Start(t, options, "rejected")
		p.Step(t)
		chunks, err := filepath.Glob(dir + "/*/*.jfr")
		if err != nil || len(chunks) != 1 {
			t.Fatal(chunks, err)
		}
		testtarget.Await(t, "a flush", func() bool { return len(printed(t, chunks[0])) == 5 })
		process, err := os.FindProcess(p.PID)
		check(t, err)
		check(t, process.Kill())
		p.Wait(t)
		got := run(t, vtdiag(t, "print", chunks[0]))
		wantEqual(t, "status", got.status, 0)
		wantPhrases(t, "the note", got.stderr, "not closed")
		wantEqual(t, "events", strings.Count(got.stdout, "submit-failed (rejected) in Target.rejected (line "), 5)
	})
}

// jfrCounts returns the number of events of each type, as the JDK reads a file.
func jfrCounts(t *testing.T, jdk testtarget.JDK, file string) map[string]int {
	t.Helper()
	var printed struct {
		Recording struct{ Events []struct{ Type string } }
	}
	text := run(t, command(t, jdk.Tool("jfr"), "print", "--json", "--events", "jdk.VirtualThread*", file)).output(t)
	check(t, json.Unmarshal([]byte(text), &printed))
	counts := map[string]int{}
	for _, e := range printed.Recording.Events {
		counts[e.Type]++
	}
	return counts
}
