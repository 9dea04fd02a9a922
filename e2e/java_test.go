//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/testtarget"
)

func forEachJDK(t *testing.T, test func(*testing.T, testtarget.JDK)) {
	t.Parallel()
	for _, jdk := range testtarget.JDKs(t) {
		t.Run(fmt.Sprint(jdk.Release), func(t *testing.T) {
			t.Parallel()
			test(t, jdk)
		})
	}
}

func makeFIFO(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "fifo")
	check(t, syscall.Mkfifo(path, 0o600))
	return path
}

// mountedSites returns "REASON SITE" for each mounted task, in order.
func mountedSites(d *dump.Dump) (lines []string) {
	for _, task := range d.Tasks {
		if task.Pin != nil {
			lines = append(lines, string(task.Pin.Reason)+" "+task.Pin.Site.Function)
		} else if task.Mounted {
			lines = append(lines, "running "+task.Stack.Site(events.Frame{}).Function)
		}
	}
	slices.Sort(lines)
	return lines
}

func TestJavaDumpNamesPinsThatJFRNeverSees(t *testing.T) {
	forEachJDK(t, func(t *testing.T, jdk testtarget.JDK) {
		fifo := makeFIFO(t)
		p := jdk.Start(t, nil, "blocked", fifo)
		d := dumpJSON(t, p)
		wantEqual(t, "runtime", d.Process.Runtime, dump.JVM)
		wantEqual(t, "tasks", mountedSites(d), []string{"native Target.sleepInC", "running Target.burn", "syscall Target.readFifo"})
		wantEqual(t, "findings", d.Findings, []dump.Finding{})
		wantPhrases(t, "the text", dumpText(t, p), "blocked on openat "+fifo, "nanosleep")
		for _, task := range d.Tasks {
			wantPhrases(t, "the carrier's name", readFile(t, fmt.Sprintf("/proc/%d/task/%d/comm", p.PID, task.Carrier.TID)), "ForkJoinPool-1")
		}

		b := inBackground(t, vtdiag(t, "pins", pid(p), "-trace-pinned=full"))
		b.await(t, "pinned (native)")
		b.await(t, "pinned (syscall)")
		wantPhrases(t, "the trace", b.interrupt(t), "2 pins at 2 sites", "> Target.sleepInC", "Target.uncheck")
	})
}

func TestMonitorsPinOnlyBeforeJDK24(t *testing.T) {
	forEachJDK(t, func(t *testing.T, jdk testtarget.JDK) {
		var want []string
		if jdk.Release < 24 {
			want = []string{"monitor Target.holdMonitor", "monitor Target.holdMonitor", "monitor Target.waitOn"}
		}
		p := jdk.Start(t, nil, "monitors")
		wantEqual(t, "tasks", mountedSites(dumpJSON(t, p)), want)
		trace := run(t, vtdiag(t, "pins", pid(p), "-duration", "6s", "-format", "json")).output(t)
		wantEqual(t, "events", len(decodeEvents(t, trace)), len(want))
	})
}

func jdkWithMonitorPins(t *testing.T) testtarget.JDK {
	t.Helper()
	jdk := testtarget.JDKs(t)[0]
	if jdk.Release >= 24 {
		testtarget.Skip(t, "it needs a JDK in which monitors pin")
	}
	return jdk
}

func TestShortPinsThatHoldEveryCarrierAreStarvation(t *testing.T) {
	t.Parallel()
	p := jdkWithMonitorPins(t).Start(t, nil, "convoy")
	scrape := serve(t, pid(p)).awaitMetric(t, `vtdiag_findings{kind="carrier-starvation".*site="Target.holdMonitor"} 1`)
	wantPhrases(t, "the scrape", scrape, `state="monitor"} 2`, `state="idle"} 0`)
	got, _ := takeProfile(t, p, "-duration", "5s")
	wantNear(t, "pinned carriers", threadsIn(got, `state:\[monitor\].*Target.holdMonitor`), 1.9, 0.25)
}

func TestALoneWaiterForAMonitorIsOnePinThoughItWakesEachSecond(t *testing.T) {
	t.Parallel()
	jdk := jdkWithMonitorPins(t)
	b := inBackground(t, vtdiag(t, "pins", pid(jdk.Start(t, nil, "contended"))))
	b.await(t, "pinned (monitor)")
	time.Sleep(2500 * time.Millisecond)
	wantPhrases(t, "the trace", b.interrupt(t), "1 pin at 1 site", "Target.holdMonitor")
}

func TestJavaDumpListsACrowdAndTheTreeOfScopes(t *testing.T) {
	forEachJDK(t, func(t *testing.T, jdk testtarget.JDK) {
		d := dumpJSON(t, jdk.Start(t, nil, "crowd", "5000"), "-all")
		wantEqual(t, "mounted", mountedSites(d), []string{"class-init Target.parkForGood"})
		wantEqual(t, "its name", d.Tasks[0].Name, "stuck")
		wantEqual(t, "tasks", len(d.Tasks), 5001)
		wantPhrases(t, "the tree", dumpText(t, jdk.Start(t, nil, "scopes"), "-all"),
			"└─ request", "\n     └─ StructuredTaskScope (group)", "└─ virtual thread ×2", "\n              └─ virtual thread ×3")
	})
}

func TestStarvationIsFoundByDumpAndServe(t *testing.T) {
	forEachJDK(t, func(t *testing.T, jdk testtarget.JDK) {
		p := jdk.Start(t, nil, "starved")
		d := dumpJSON(t, p, "-all")
		wantEqual(t, "tasks", mountedSites(d), []string{"class-init Target.takeLock", "class-init Target.takeLock"})
		if len(d.Findings) != 1 || d.Findings[0].Kind != dump.CarrierStarvation || d.Tasks[2].Name != "next" {
			t.Errorf("got %+v", d)
		}
		scrape := serve(t, pid(p)).awaitMetric(t, `vtdiag_findings{kind="carrier-starvation".*site="Target.takeLock"} 1`)
		labels := `pid="` + pid(p) + `",process="java"`
		wantPhrases(t, "the scrape", scrape, "vtdiag_carriers{"+labels+`,state="class-init"} 2`, "vtdiag_carriers{"+labels+`,state="running"} 0`)
		wantEqual(t, "whether the queue is known", strings.Contains(scrape, "vtdiag_scheduler_queued{"+labels+"} 1"), jdk.Release >= 25)
	})
}

// recordings returns what the JVM says of its flight recordings.
func recordings(t *testing.T, jdk testtarget.JDK, p *testtarget.Process) string {
	t.Helper()
	return run(t, command(t, jdk.Tool("jcmd"), pid(p), "JFR.check")).stdout
}

// jfrCounts returns the number of events of each type, as the JDK reads a file.
func jfrCounts(t *testing.T, jdk testtarget.JDK, file string) map[string]int {
	t.Helper()
	var printed struct {
		Recording struct{ Events []struct{ Type string } }
	}
	check(t, json.Unmarshal([]byte(run(t, command(t, jdk.Tool("jfr"), "print", "--json", "--events", "jdk.VirtualThread*", file)).output(t)), &printed))
	counts := map[string]int{}
	for _, e := range printed.Recording.Events {
		counts[e.Type]++
	}
	return counts
}

// The user's own recording is the truth, and has to outlive the watch.
func TestJavaEventsCountOnceAsInTheUsersOwnRecording(t *testing.T) {
	forEachJDK(t, func(t *testing.T, jdk testtarget.JDK) {
		for _, scenario := range []string{"periodic", "rejected"} {
			file := filepath.Join(t.TempDir(), "own.jfr")
			p := jdk.Start(t, []string{"-XX:StartFlightRecording:name=own,filename=" + file}, scenario)
			b := inBackground(t, vtdiag(t, "pins", pid(p), "-format", "json", "-lifecycle"))
			testtarget.Await(t, "the lease", func() bool { return strings.Contains(recordings(t, jdk, p), "vtdiag-") })
			p.Step(t)
			got := map[string]int{}
			for _, e := range decodeEvents(t, b.interrupt(t)) {
				name := map[events.Kind]string{events.Start: "Start", events.End: "End", events.Pinned: "Pinned", events.SubmitFailed: "SubmitFailed"}[e.Kind]
				if !e.Ongoing || e.Reason == events.ClassInit { // whose end may come after the interrupt
					got["jdk.VirtualThread"+name]++
				}
				if !e.Ongoing && e.Reason == events.ClassInit {
					got["jdk.VirtualThread"+name]--
				}
				if want, ok := map[events.Reason]string{
					"": "", events.Monitor: "Target.holdMonitor", events.SubmitRejected: "Target.rejected", events.ClassInit: "Target$Slow.",
				}[e.Reason]; !ok || !strings.HasPrefix(e.Site.Function, want) {
					t.Errorf("%+v has a wrong reason, or a site other than %s", e, want)
				}
			}
			if left := recordings(t, jdk, p); strings.Contains(left, "vtdiag-") || !strings.Contains(left, "name=own") {
				t.Errorf("after the watch the recordings are:\n%s", left)
			}
			p.Stop(t)
			want := jfrCounts(t, jdk, file)
			wantEqual(t, scenario, got, want)
			if want["jdk.VirtualThreadPinned"]+want["jdk.VirtualThreadSubmitFailed"] == 0 {
				t.Errorf("%s caused nothing", scenario)
			}
		}
	})
}

func TestALeaseIsRenewedAndEndsByItselfAfterAKill(t *testing.T) {
	t.Parallel()
	jdk := testtarget.JDKs(t)[0]
	p := jdk.Start(t, nil, "rejected")
	b := inBackground(t, vtdiag(t, "pins", pid(p), "-format", "json"))
	testtarget.Await(t, "the lease", func() bool { return strings.Contains(recordings(t, jdk, p), "vtdiag-") })
	first, steps := recordings(t, jdk, p), 0
	for start := time.Now(); time.Since(start) < 17*time.Second; steps++ {
		p.Step(t)
	}
	testtarget.Await(t, "every event", func() bool { return strings.Count(readFile(t, b.log), "\n") >= 5*steps })
	wantEqual(t, "events", len(decodeEvents(t, readFile(t, b.log))), 5*steps)
	if recordings(t, jdk, p) == first {
		t.Errorf("the lease was not renewed:\n%s", first)
	}

	check(t, b.cmd.Process.Kill())
	testtarget.Await(t, "the lease to end", func() bool {
		time.Sleep(3 * time.Second) // each jcmd is a JVM
		return !strings.Contains(recordings(t, jdk, p), "vtdiag-")
	})
}

func TestRunAndProfileWorkOnAJVM(t *testing.T) {
	forEachJDK(t, func(t *testing.T, jdk testtarget.JDK) {
		cmd := vtdiag(t, append([]string{"run", "--"}, jdk.Argv(t, nil, "crowd", "1")...)...)
		stdin, err := cmd.StdinPipe()
		check(t, err)
		b := inBackground(t, cmd)
		b.await(t, "in Target.parkForGood")
		check(t, stdin.Close())
		wantPhrases(t, "the trace", b.wait(t), "class-init  Target.parkForGood")
		if trace := readFile(t, b.log); strings.Contains(trace, "flight recording") {
			t.Errorf("it attached before the JVM could record:\n%s", trace)
		}

		got, summary := takeProfile(t, jdk.Start(t, nil, "blocked", makeFIFO(t)), "-duration", "5s")
		wantPhrases(t, "the summary", summary, "Running time has no stack")
		for _, pattern := range []string{`state:\[native\].*Target.sleepInC`, `state:\[syscall\].*Target.readFifo`, `running-java|waiting-for-cpu`} {
			wantNear(t, pattern, threadsIn(got, pattern), 1, 0.1)
		}
	})
}
