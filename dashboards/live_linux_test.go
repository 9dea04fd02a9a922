package dashboards_test

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// The jobs: testdata/workload exports its own metrics, and vtdiag serve exports
// those of the scenario fifo-leak.
const (
	workloadJob = "workload"
	leakJob     = "leak"
)

// fifo-leak gains leakRate threads a second, and crashes at leakLimit.
const (
	leakRate  = 10
	leakLimit = 2000
)

func TestAgainstPrometheus(t *testing.T) {
	t.Parallel()
	program(t, "prometheus")
	cli := testtarget.CLI(t)
	workload := testtarget.Command(t, "dashboards/testdata/workload")
	target := testtarget.Build(t, testtarget.Options{NoCgo: true})

	jobs := map[string]string{workloadJob: testtarget.Start(t, workload).Ready[0]}
	pid := strconv.Itoa(testtarget.Start(t, "env", "GOMAXPROCS=2", target, "fifo-leak", t.TempDir()).PID)
	start := time.Now()
	jobs[leakJob] = startServe(t, cli, pid)
	targets := map[string]map[string]string{
		workloadJob: {"instance": jobs[workloadJob], "process": "", "pid": ""},
		leakJob:     {"instance": jobs[leakJob], "process": "target", "pid": pid},
	}
	classic := startPrometheus(t, jobs)
	native := startPrometheus(t, jobs, "--enable-feature=native-histograms")

	alerts := awaitAlerts(t, classic, start.Add(leakLimit/leakRate*time.Second/2))
	now := time.Now()
	t.Logf("an alert fired %v into the leak", now.Sub(start).Round(time.Second))
	if got := alerts[0].labels; len(alerts) != 1 || got["alertname"] != "ThreadsWillReachLimit" || got["pid"] != pid {
		t.Errorf("firing: %v, want only ThreadsWillReachLimit for pid %s", alerts, pid)
	}

	for name, server := range map[string]prometheus{"classic histograms": classic, "native histograms": native} {
		t.Run(name, func(t *testing.T) { wantRightPanels(t, server, start, targets) })
	}
	t.Run("variables", func(t *testing.T) { checkVariableQueries(t, classic, now, jobs, pid) })
	t.Run("promtool check metrics", func(t *testing.T) {
		for _, address := range jobs {
			checkMetrics(t, address)
		}
	})
}

func awaitAlerts(t *testing.T, server prometheus, deadline time.Time) []sample {
	t.Helper()
	for ; time.Now().Before(deadline); time.Sleep(time.Second / 2) {
		if alerts := server.query(t, `ALERTS{alertstate="firing", job="leak"}`, time.Now()); len(alerts) > 0 {
			return alerts
		}
	}
	t.Fatal("no alert fired in the first half of the leak")
	return nil
}

// interpolate does what Grafana does with one job chosen, and All for the rest.
func interpolate(expr, job string) string {
	variables := strings.NewReplacer(
		"$job", job, "$instance", ".*", "$process", ".*", "$pid", ".*", "$__rate_interval", "20s")
	return variables.Replace(expr)
}

// wantRightPanels looks a few times, since a workload that other tests starve of
// CPU strays from its rates for a while. All panels must be right at one moment.
func wantRightPanels(t *testing.T, server prometheus, start time.Time, targets map[string]map[string]string) {
	t.Helper()
	const looks, pause = 10, 3 * time.Second
	for look := 1; ; look++ {
		now := time.Now()
		faults := checkPanels(t, server, now, targets, expectations(now.Sub(start).Seconds()))
		if len(faults) == 0 {
			return
		} else if look == looks {
			t.Fatal(strings.Join(faults, "\n"))
		}
		time.Sleep(pause)
	}
}

func checkPanels(
	t *testing.T, server prometheus, at time.Time, targets map[string]map[string]string, want map[string]expectation,
) (faults []string) {
	t.Helper()
	unused := maps.Clone(want)
	for name, q := range queriesOf(loadDashboards(t)) {
		if q.dashboard == fleetDashboard || sightings[name] != nil {
			continue // The test of incidents has these.
		}
		delete(unused, name)
		e := want[name]
		if len(e.workload)+len(e.leak) == 0 {
			t.Fatalf("%s has no expectation", name)
		}
		for job, lines := range map[string]lines{workloadJob: e.workload, leakJob: e.leak} {
			got := server.query(t, interpolate(q.Expr, job), at)
			shown := byLegend(t, q.LegendFormat, got, targets[job])
			faults = append(faults, checkLines(name+" of "+job, shown, lines)...)
		}
	}
	for name := range unused {
		t.Fatalf("%s is expected, but no dashboard has it", name)
	}
	return faults
}

// byLegend names each sample as its legend does, less the part that names the
// target, which it checks.
func byLegend(t *testing.T, format string, samples []sample, target map[string]string) map[string]float64 {
	t.Helper()
	values := map[string]float64{}
	for _, s := range samples {
		legend := legendLabel.ReplaceAllStringFunc(format, func(field string) string {
			label := strings.Trim(field, "{}")
			want, namesTarget := target[label]
			if !namesTarget {
				return s.labels[label]
			}
			if s.labels[label] != want {
				t.Errorf("%s: %v should have %s=%q", format, s.labels, label, want)
			}
			return ""
		})
		legend = strings.TrimRight(legend, " ·")
		if _, taken := values[legend]; taken {
			t.Errorf("%s: two series have the legend %q", format, legend)
		}
		values[legend] = s.value
	}
	return values
}

func checkLines(name string, got map[string]float64, want lines) (faults []string) {
	for legend, value := range got {
		if size, ok := want[legend]; !ok {
			faults = append(faults, fmt.Sprintf("%s: unexpected %q = %v", name, legend, value))
		} else if !size.holds(value) {
			faults = append(faults, fmt.Sprintf("%s: %q = %v, want %v to %v", name, legend, value, size.low, size.high))
		}
	}
	for legend, size := range want {
		if _, ok := got[legend]; !ok && !size.optional {
			faults = append(faults, fmt.Sprintf("%s: %q is missing from %v", name, legend, got))
		}
	}
	return faults
}

func checkVariableQueries(t *testing.T, server prometheus, at time.Time, jobs map[string]string, pid string) {
	t.Helper()
	want := map[string][]string{
		"job":      slices.Sorted(maps.Keys(jobs)),
		"instance": slices.Sorted(maps.Values(jobs)),
		"process":  {"", "target"},
		"pid":      {"", pid},
	}
	labelValues := regexp.MustCompile(`^label_values\((.+), (\w+)\)$`)
	for _, d := range loadDashboards(t) {
		for _, v := range d.Templating.List[1:] {
			match := labelValues.FindStringSubmatch(v.Query)
			if match == nil {
				t.Fatalf("%s: %q is no label_values query", d.Title, v.Query)
			}
			values := map[string]bool{}
			for _, s := range server.query(t, interpolate(match[1], ".*"), at) {
				values[s.labels[match[2]]] = true
			}
			if got := slices.Sorted(maps.Keys(values)); !slices.Equal(got, want[v.Name]) {
				t.Errorf("%s: %s offers %q, want %q", d.Title, v.Name, got, want[v.Name])
			}
		}
	}
}
