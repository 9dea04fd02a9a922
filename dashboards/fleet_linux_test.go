package dashboards_test

import (
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// throttledQuery needs a cgroup, which not every machine gives. So it has a test of its own.
const throttledQuery = "Throttled by the CPU quota/A"

// A sighting is a line that a query must show, among any others.
type sighting struct {
	// scenario is the process that is chosen, or "" for all.
	scenario string
	legend   string
	size     size
}

func atLeast(low float64) size { return between(low, math.MaxFloat64) }

// sightings has what each "panel/refId" shows once every alert has fired. The sizes are those of the scenarios.
var sightings = map[string][]sighting{
	"Processes examined/A":      {{"", "examined", exactly(6)}, {healthy, "examined", exactly(1)}},
	"With a critical finding/A": {{lockOrder, "critical", exactly(1)}, {healthy, "critical", exactly(0)}},
	"With a warning/A":          {{javaLeak, "warning", exactly(1)}, {healthy, "warning", exactly(0)}},
	"Oldest census/A":           {{"", "oldest", atLeast(0)}},
	"What is wrong/A": {
		{lockOrder, "deadlock main.moveBox", exactly(1)}, {channelLeak, "task-leak main.sendReply", exactly(1)},
	},
	"Processes/A": {{lockOrder, "go", between(32, 50)}, {javaLeak, "jvm", atLeast(1000)}},
	"All tasks/A": {{lockOrder, "", between(32, 50)}, {javaLeak, "", atLeast(1000)}},
	"Waiting tasks by kind/A": {
		{lockOrder, "mutex", exactly(32)}, {sqlNested, "pool", exactly(34)}, {channelLeak, "send", atLeast(1000)},
	},
	"Oldest lock wait/A":      {{lockForgotten, "", atLeast(30)}, {channelLeak, "", exactly(0)}},
	"Time between censuses/A": {{healthy, "", atLeast(1)}},
	"Largest waits/A": {
		{lockOrder, "main.countBoxes (mutex)", exactly(30)}, {javaLeak, "Reminders.remind (sleep)", atLeast(1000)},
	},
	// Each leak gains 200 tasks a second. A census that is late flattens the slope.
	"Fastest growth/A": {
		{channelLeak, "main.sendReply", between(50, 400)}, {javaLeak, "Reminders.remind", between(50, 400)},
	},
	"Waits for locks/A": {{lockOrder, "main.moveBox", exactly(2)}, {lockForgotten, "main.countBoxes", exactly(30)}},
	"Pools/A":           {{sqlNested, "size database/sql main.touchSession", exactly(4)}},
	"Pools/B":           {{sqlNested, "in use database/sql main.touchSession", exactly(4)}},
	"Pools/C":           {{sqlNested, "waiting database/sql main.touchSession", exactly(34)}},

	// This query of another dashboard has data only for a JVM.
	"Tasks and parallelism/C": {{javaLeak, "queued", atLeast(0)}},
}

func (f fleet) wantRightPanels(t *testing.T) {
	queries := queriesOf(loadDashboards(t))
	for name, q := range queries {
		if q.dashboard == fleetDashboard && name != throttledQuery && sightings[name] == nil {
			t.Errorf("%s has no sighting", name)
		}
	}
	for name, all := range sightings {
		q, ok := queries[name]
		if !ok {
			t.Fatalf("%s is expected, but no dashboard has it", name)
		}
		for _, want := range all {
			shown := f.show(t, q.query, want.scenario)
			if value, ok := shown[want.legend]; !ok || !want.size.holds(value) {
				t.Errorf("%s shows %v, want %+v", name, shown, want)
			}
		}
	}
}

// show returns the lines of a query, with the process of one scenario chosen, or else all.
func (f fleet) show(t *testing.T, q query, scenario string) map[string]float64 {
	t.Helper()
	pid, process := f.pids[scenario], processOf(scenario)
	expr := q.Expr
	if scenario != "" {
		expr = strings.NewReplacer("$pid", pid, "$process", process).Replace(expr)
	}
	target := map[string]string{"instance": f.address, "process": process, "pid": pid}
	return byLegend(t, q.LegendFormat, f.query(t, interpolate(expr, incidentsJob), time.Now()), target)
}

func processOf(scenario string) string {
	if scenario == javaLeak {
		return "java"
	}
	return "target"
}

func TestThePanelOfThrottlingRisesWithTheLoad(t *testing.T) {
	t.Parallel()
	_, cgroup := testtarget.NewCPUCgroup(t)
	p := testtarget.Start(t, testtarget.Build(t, testtarget.Options{NoCgo: true}), "spinners")
	pid := strconv.Itoa(p.PID)
	check(t, os.WriteFile(filepath.Join(cgroup, "cgroup.procs"), []byte(pid), 0))
	server := startPrometheus(t, map[string]string{"quota": startServe(t, testtarget.CLI(t), pid)})
	panel := interpolate(queriesOf(loadDashboards(t))[throttledQuery].Expr, "quota")

	server.await(t, panel+" == 0")
	p.Step(t)
	server.await(t, panel+" > 0.5 <= 1")
}
