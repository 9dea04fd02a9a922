//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// This file holds a watch of a JVM against the program's own record of its waits.

const defaultThreshold = 20 * time.Millisecond

// watchStep returns the events of a step. The scenario must pin the task "first"
// before it, and "last" at its end, and those are left out.
func watchStep(t *testing.T, p *testtarget.Process) []events.Event {
	t.Helper()
	b := inBackground(t, vtdiag(t, "pins", pid(p), "-format", "json"))
	b.await(t, `"name":"first"`)
	p.Step(t)
	b.await(t, `"name":"last"`)
	return slices.DeleteFunc(decodeEvents(t, b.interrupt(t)), func(e events.Event) bool {
		return e.Task.Name == "first" || e.Task.Name == "last"
	})
}

// A recordedWait is a line of the record of Timed.java.
type recordedWait struct {
	task uint64
	kind string
	took time.Duration
}

func readWaits(t *testing.T, file string) (waits []recordedWait) {
	t.Helper()
	for line := range strings.Lines(readFile(t, file)) {
		var w recordedWait
		_, err := fmt.Sscan(line, &w.task, &w.kind, &w.took)
		check(t, err)
		waits = append(waits, w)
	}
	return waits
}

// metricSum adds up the series of a metric whose labels match a pattern.
func metricSum(t *testing.T, scrape, name, labels string) (sum float64) {
	t.Helper()
	series := regexp.MustCompile(`(?m)^` + name + `{.*` + labels + `.*} (\S+)$`)
	for _, m := range series.FindAllStringSubmatch(scrape, -1) {
		value, err := strconv.ParseFloat(m[1], 64)
		check(t, err)
		sum += value
	}
	return sum
}

func TestJavaPinsOfEachReasonCountOnce(t *testing.T) {
	forAllJDKs(t, func(t *testing.T, jdk testtarget.JDK) {
		sites := roundSites{
			events.ClassInit: "Rounds.waitInInitializer",
			events.Native:    "Rounds.waitInC",
			events.Syscall:   "Rounds.waitInFile",
		}
		if jdk.MonitorsPin() {
			sites[events.Monitor] = "Rounds.waitInMonitor"
		}
		record := recordPath(t)
		p := jdk.Start(t, nil, "rounds", makeFIFO(t), strconv.Itoa(countedRounds), record)
		s, trace := serve(t, pid(p)), inBackground(t, vtdiag(t, "pins", pid(p), "-format", "json"))
		s.awaitMetric(t, `vtdiag_pinned_tasks{.*reason="class-init".*} 1`)
		trace.await(t, `"name":"first"`)
		counted := func(site string) int {
			return int(metricSum(t, s.page(t, "/metrics"), "vtdiag_pins_total", `site="`+site+`"`))
		}

		measureCPUWait := testtarget.MeasureCPUWait(t, p.PID, trace.cmd.Process.Pid)
		sites.play(t, p, countedRounds, func(site string) int {
			return min(countPins(trace.events(t), site), counted(site))
		})
		sites.awaitEnds(t, countedRounds, func() []events.Event { return trace.events(t) })
		all := trace.events(t)
		sites.wantAsRecorded(t, all, record, measureCPUWait())
		for _, site := range sites {
			wantEqual(t, "the metric of "+site, counted(site), countedRounds)
		}
		for _, e := range all {
			if e.Task.Name != "first" && e.Site.Function != sites[e.Reason] {
				t.Errorf("no wait explains %+v", e)
			}
		}
		if !jdk.MonitorsPin() {
			wantEqual(t, "the metric of monitors", counted("Rounds.waitInMonitor"), 0)
		}
	})
}

// On a busy machine a short wait can take long, and is then rightly a pin.
func TestShortJavaWaitsAreNoPins(t *testing.T) {
	forEachJDK(t, func(t *testing.T, jdk testtarget.JDK) {
		record := recordPath(t)
		all := watchStep(t, jdk.Start(t, []string{"-Xmn8m"}, "short-waits", makeFIFO(t), record))

		long := map[uint64]int{}
		waits := readWaits(t, record)
		wantEqual(t, "recorded waits", len(waits), 8000)
		for _, w := range waits {
			if w.took >= defaultThreshold {
				long[w.task]++
			}
		}
		for _, e := range all {
			if !e.Ongoing {
				continue
			}
			long[e.Task.ID]--
			if long[e.Task.ID] < 0 {
				t.Errorf("a task has more pins than long waits: %+v", e)
			}
		}
	})
}

func TestRunFailsOnAJavaPinAsMainStarts(t *testing.T) {
	forEachJDK(t, func(t *testing.T, jdk testtarget.JDK) {
		gate := func(scenario string) result {
			return run(t, vtdiag(t, append([]string{"run", "-fail-on-pin", "--"}, jdk.Argv(t, nil, scenario)...)...))
		}
		got := gate("early-pin")
		wantEqual(t, "status", got.status, statusFailed)
		wantEqual(t, "the JVM's output", got.stdout, "ready\n")
		wantPhrases(t, "the trace", got.stderr, "pinned (class-init)", "Incidents$Early.<clinit>", "1 pin at 1 site")

		got = gate("idle")
		wantEqual(t, "status without a pin", got.status, 0)
		wantPhrases(t, "the trace", got.stderr, "no pins")
	})
}

func TestRunCountsEachOfTenBlockingReads(t *testing.T) {
	forEachJDK(t, func(t *testing.T, jdk testtarget.JDK) {
		argv := jdk.Argv(t, nil, "ten-reads", makeFIFO(t))
		got := run(t, vtdiag(t, append([]string{"run", "-fail-on-pin", "--"}, argv...)...))
		wantEqual(t, "status", got.status, statusFailed)
		wantPhrases(t, "the trace", got.stderr, "pinned (syscall)", "Pins$SlowFile.read", "10 pins at 1 site")
	})
}

func TestAMonitorPinNamesItsHolderAndAFittingRemedy(t *testing.T) {
	t.Parallel()
	jdk := jdkWithMonitorPins(t)
	// A library is what comes in a jar.
	const folder = "org/example/driver"
	driver := testtarget.JarPart{Folder: folder, Files: os.DirFS(filepath.Join(jdk.Classes(t), folder))}
	classPath := testtarget.Jar(t, "driver.jar", nil, driver) + ":" + jdk.Classes(t)
	p := jdk.Start(t, []string{"-cp", classPath}, "holders")
	d := dumpJSON(t, p)
	trace := inBackground(t, vtdiag(t, "pins", pid(p), "-format", "json"))
	testtarget.Await(t, "five pins", func() bool { return len(trace.events(t)) >= 5 })
	watched := map[string]events.Event{}
	for _, e := range trace.events(t) {
		watched[e.Task.Name] = e
	}
	for _, c := range []struct{ task, site, holder, remedy string }{
		{"checkout", "Incidents.checkout", "Incidents.checkout", "synchronized in Incidents.checkout"},
		{"refund", "Incidents.refund", "Incidents.refund", "synchronized in Incidents.refund"},
		{"library", "Incidents.report", "org.example.driver.Connection.query", "library org.example.driver"},
		{"map", "Incidents.fetchPrice", "java.util.concurrent.ConcurrentHashMap.computeIfAbsent", "computeIfAbsent"},
		{"loader", "Incidents$RemoteLoader.findClass", "java.lang.ClassLoader.loadClass", "Loading a class"},
	} {
		want := []string{string(events.Monitor), c.site, c.holder}
		pin, e := pinOf(t, d, c.task), watched[c.task]
		wantEqual(t, c.task+" in the dump", []string{string(pin.Reason), pin.Site.Function, pin.Holder.Function}, want)
		wantEqual(t, c.task+" in the watch", []string{string(e.Reason), e.Site.Function, e.Holder.Function}, want)
		wantPhrases(t, "the dump's remedy", pin.Remedy, c.remedy)
		wantPhrases(t, "the watch's remedy", e.Remedy, c.remedy)
	}
	text := inBackground(t, vtdiag(t, "pins", pid(p)))
	testtarget.Await(t, "five reports", func() bool { return strings.Count(readFile(t, text.log), "vtdiag: pinned") >= 5 })
	wantPhrases(t, "the trace", text.interrupt(t), "5 pins at 5 sites")
}

func TestACarrierIsAThreadThatCarries(t *testing.T) {
	forEachJDK(t, func(t *testing.T, jdk testtarget.JDK) {
		p := jdk.Start(t, nil, "schedulers")
		d := dumpJSON(t, p)
		wantEqual(t, "tasks", mountedSites(d), []string{"class-init Incidents.fetchSettings", "class-init Pins.nap"})
		custom := named(t, d, "custom").Carrier
		wantEqual(t, "whether the executor's thread is custom", custom.Custom, true)
		wantEqual(t, "its name", readFile(t, fmt.Sprintf("/proc/%d/task/%d/comm", p.PID, custom.TID)), "event-loop\n")
		wantEqual(t, "whether the scheduler's is", named(t, d, "usual").Carrier.Custom, false)
		wantEqual(t, "idle carriers", d.Summary.Carriers[events.Idle], 0)

		scrape := serve(t, pid(p)).awaitMetric(t, `vtdiag_carriers{.*state="class-init"} 2`)
		wantEqual(t, "idle carriers in the watch", metricSum(t, scrape, "vtdiag_carriers", `state="idle"`), 0)
	})
}
