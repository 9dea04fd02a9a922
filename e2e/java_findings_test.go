//go:build linux

package e2e

import (
	"testing"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// findingSeries returns the pattern of a finding's metric.
func findingSeries(kind dump.FindingKind, site string) string {
	return `vtdiag_findings{kind="` + string(kind) + `".*site="` + site + `".*} 1`
}

func wantQueued(t *testing.T, d *dump.Dump, want int) {
	t.Helper()
	wantEqual(t, "summary.queued", d.Summary.Queued, &want)
}

func TestStarvationIsFoundByDumpAndServe(t *testing.T) {
	forEachJDK(t, func(t *testing.T, jdk testtarget.JDK) {
		p := jdk.Start(t, nil, "starved")
		d := dumpJSON(t, p, "-all")
		wantEqual(t, "tasks", mountedSites(d), []string{"class-init Target.takeLock", "class-init Target.takeLock"})
		wantEqual(t, "site", findingOf(t, d, dump.CarrierStarvation).Site, "Target.takeLock")
		wantEqual(t, "whether the victim is mounted", named(t, d, "next").Mounted, false)
		wantQueued(t, d, 1)

		scrape := serve(t, pid(p)).awaitMetric(t, findingSeries(dump.CarrierStarvation, "Target.takeLock"))
		labels := `pid="` + pid(p) + `",process="java"`
		wantPhrases(t, "the scrape", scrape,
			"vtdiag_carriers{"+labels+`,state="class-init"} 2`,
			"vtdiag_carriers{"+labels+`,state="running"} 0`,
			"vtdiag_scheduler_queued{"+labels+"} 1")
	})
}

// A task has slept before, so that JDK 25 has a timer thread whose name is like a carrier's.
func TestStarvationBlamesTheTaskInTheInitializer(t *testing.T) {
	forAllJDKs(t, func(t *testing.T, jdk testtarget.JDK) {
		p := jdk.Start(t, nil, "slow-initializer")
		p.Settle(t, 0)
		d := dumpJSON(t, p)
		wantEqual(t, "site", findingOf(t, d, dump.CarrierStarvation).Site, "Incidents.fetchSettings")
		const behind = "class-init Incidents.readSettings"
		wantEqual(t, "tasks", mountedSites(d), []string{"class-init Incidents.fetchSettings", behind, behind, behind})
		wantEqual(t, "summary.tasks", d.Summary.Tasks, 21)
		wantQueued(t, d, 17)
		serve(t, pid(p)).awaitMetric(t, findingSeries(dump.CarrierStarvation, "Incidents.fetchSettings"))
	})
}

func TestStarvationBlamesTheTaskUnderTheMonitor(t *testing.T) {
	forEachJDK(t, func(t *testing.T, jdk testtarget.JDK) {
		p := jdk.Start(t, nil, "slow-cache")
		p.Settle(t, 0)
		d := dumpJSON(t, p)
		if !jdk.MonitorsPin() {
			wantEqual(t, "summary.tasks", d.Summary.Tasks, 21)
			wantEqual(t, "mounted", mountedSites(d), nil)
			wantFindings(t, d)
			return
		}
		wantEqual(t, "site", findingOf(t, d, dump.CarrierStarvation).Site, "Incidents.fetchPrice")
		holder := pinOf(t, d, "culprit").Holder
		wantEqual(t, "holder", holder.Function, "java.util.concurrent.ConcurrentHashMap.computeIfAbsent")
	})
}

// The scheduler adds a carrier for each task that is in file I/O, but only before JDK 23.
func TestFileIOStarvesFromJDK23(t *testing.T) {
	forAllJDKs(t, func(t *testing.T, jdk testtarget.JDK) {
		p := jdk.Start(t, nil, "slow-files", makeFIFO(t))
		p.Settle(t, 0)
		d := dumpJSON(t, p, "-all")
		wantEqual(t, "tasks", mountedSites(d), []string{"syscall Target.readFifo", "syscall Target.readFifo"})
		if jdk.Release < 23 {
			wantOnlyPressure(t, d)
			return
		}
		wantEqual(t, "the victim's state", named(t, d, "victim").State, "RUNNABLE")
		wantEqual(t, "site", findingOf(t, d, dump.CarrierStarvation).Site, "Target.readFifo")
	})
}

func TestTasksThatHaveNotStartedAreListed(t *testing.T) {
	forEachJDK(t, func(t *testing.T, jdk testtarget.JDK) {
		p := jdk.Start(t, nil, "hog")
		measureCPUWait := testtarget.MeasureCPUWait(t, p.PID)
		d := dumpJSON(t, p, "-all")
		wantQueued(t, d, 50)
		waiting := 0
		for task := range d.All() {
			if task.Name == "request" && task.State == "RUNNABLE" && !task.Mounted && len(task.Stack) == 0 {
				waiting++
			}
		}
		wantEqual(t, "tasks that have not started", waiting, 50)

		hog := named(t, d, "hog")
		if !hog.Mounted || hog.Pin != nil {
			t.Errorf("want it running: %+v", hog)
		}
		wantSampledIn(t, hog, "Target.burn", measureCPUWait())
	})
}

func TestShortPinsThatHoldEveryCarrierAreStarvation(t *testing.T) {
	t.Parallel()
	p := jdkWithMonitorPins(t).Start(t, nil, "convoy")
	serve(t, pid(p)).awaitMetric(t, findingSeries(dump.CarrierStarvation, "Target.holdMonitor"))
	measureCPUWait := testtarget.MeasureCPUWait(t, p.PID)
	got, _ := takeProfile(t, p, "-duration", "3s")
	waiting := measureCPUWait().Seconds() / time.Duration(got.DurationNanos).Seconds()
	wantNear(t, "pinned carriers", threadsIn(got, `state:\[monitor\].*Target.holdMonitor`), 1.9, 0.25+waiting)
}

// It is not parallel with other tests, since a carrier that waits for a CPU is not pinned.
func TestBriefPinsAddUp(t *testing.T) {
	onJDKs(t, testtarget.LTSJDKs(t), func(t *testing.T, jdk testtarget.JDK) {
		const carriers = 4
		p := jdk.Start(t, nil, "brief-pins")
		s := serve(t, pid(p))
		before := s.awaitMetric(t, `vtdiag_carrier_seconds_total{.*`)
		began, measureCPUWait := time.Now(), testtarget.MeasureCPUWait(t, p.PID)
		profile, _ := takeProfile(t, p, "-duration", "3s")
		after := s.page(t, "/metrics")
		elapsed := time.Since(began).Seconds()
		waiting := measureCPUWait().Seconds() / elapsed // That many threads waited for a CPU, on average.
		carriersIn := func(states string) float64 {
			const name = "vtdiag_carrier_seconds_total"
			labels := `state="(?:` + states + `)"`
			return (metricSum(t, after, name, labels) - metricSum(t, before, name, labels)) / elapsed
		}
		d := dumpJSON(t, p)

		if !jdk.MonitorsPin() {
			wantFindings(t, d)
			wantEqual(t, "pinned carriers", carriersIn(string(events.Monitor)), 0)
			wantEqual(t, "pinned carriers in the profile", threadsIn(profile, `state:\[monitor\]`), 0)
			wantEqual(t, "findings of the watch", metricSum(t, after, "vtdiag_findings", ""), 0)
			if got := carriersIn("idle|running"); got < 0.5 || got > carriers+0.5 {
				t.Errorf("%.2f carriers are idle or running, of up to %d", got, carriers)
			}
			return
		}
		tolerance := 0.6 + waiting
		wantNear(t, "pinned carriers", carriersIn(string(events.Monitor)), carriers-0.4, tolerance)
		inProfile := threadsIn(profile, `state:\[monitor\].*Incidents.query`)
		wantNear(t, "those in the profile", inProfile, carriers-0.4, tolerance)
		// The finding is due if pins take half of the carriers' time, which they need not if the carriers get no CPU.
		if waiting > carriers/4 {
			t.Logf("no finding is required, since %.1f threads waited for a CPU", waiting)
			return
		}
		wantEqual(t, "site", findingOf(t, d, dump.PinPressure).Site, "Incidents.query")
		s.awaitMetric(t, findingSeries(dump.PinPressure, "Incidents.query"))
	})
}
