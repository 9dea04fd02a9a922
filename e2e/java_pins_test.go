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

var timedSites = map[events.Reason]string{
	events.Monitor:   "Pins.sleepInMonitor",
	events.ClassInit: "Pins.nap",
	events.Native:    "Pins.sleepInC",
	events.Syscall:   "Pins$SlowFile.read",
}

// It is not parallel with other tests, since a watch that gets no CPU misses pins.
// The tests of other packages may still take some, so it allows more misses than the benchmark.
func TestJavaPinsOfEachReasonCountOnce(t *testing.T) {
	onJDKs(t, testtarget.JDKs(t), func(t *testing.T, jdk testtarget.JDK) {
		const pinsEach, leastSeen = 100, 95
		record := filepath.Join(t.TempDir(), "record")
		p := jdk.Start(t, nil, "long-waits", makeFIFO(t), record, strconv.Itoa(pinsEach))
		s := serve(t, pid(p))
		s.awaitMetric(t, `vtdiag_pinned_tasks{.*reason="class-init".*} 1`)
		all := watchStep(t, p)
		scrape := s.page(t, "/metrics")

		waits := map[uint64]recordedWait{}
		for _, w := range readWaits(t, record) {
			waits[w.task] = w
		}
		begun, misjudged := map[uint64]int{}, map[events.Reason][]time.Duration{}
		for _, e := range all {
			w := waits[e.Task.ID]
			switch {
			case string(e.Reason) != w.kind || e.Site.Function != timedSites[e.Reason]:
				t.Errorf("the wait %+v is reported as %+v", w, e)
			case e.Ongoing:
				begun[w.task]++
				wantEqual(t, fmt.Sprintf("pins of the wait %+v", w), begun[w.task], 1)
			default:
				misjudged[e.Reason] = append(misjudged[e.Reason], (e.Duration - w.took).Abs())
			}
		}

		for reason, site := range timedSites {
			seen := len(misjudged[reason])
			counted := metricSum(t, scrape, "vtdiag_pins_total", `site="`+regexp.QuoteMeta(site)+`"`)
			if reason == events.Monitor && !jdk.MonitorsPin() {
				wantEqual(t, "monitor pins", []int{seen, int(counted)}, []int{0, 0})
				continue
			}
			most := pinsEach
			if reason == events.ClassInit {
				most += 2 // "first" and "last"
			}
			if seen < leastSeen || seen > pinsEach || counted < leastSeen || int(counted) > most {
				t.Errorf("of %d %s pins, the trace has %d and the metric %g", pinsEach, reason, seen, counted)
				continue
			}
			slices.Sort(misjudged[reason])
			if median := misjudged[reason][seen/2]; median > defaultThreshold/2 {
				t.Errorf("half of the %s pins have a duration that is off by %v or more", reason, median)
			}
		}
	})
}

// On a busy machine a short wait can take long, and is then rightly a pin.
func TestShortJavaWaitsAreNoPins(t *testing.T) {
	forEachJDK(t, func(t *testing.T, jdk testtarget.JDK) {
		record := filepath.Join(t.TempDir(), "record")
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
	trace := run(t, vtdiag(t, "pins", pid(p), "-duration", "2s", "-format", "json"))
	watched := map[string]events.Event{}
	for _, e := range decodeEvents(t, trace.stdout) {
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
	wantPhrases(t, "the trace", run(t, vtdiag(t, "pins", pid(p), "-duration", "2s")).stdout, "5 pins at 5 sites")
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
