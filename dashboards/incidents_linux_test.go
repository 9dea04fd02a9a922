package dashboards_test

import (
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/vtdiag/vtdiag/internal/testtarget"
)

const incidentsJob = "incidents"

// An incident is a scenario of the test targets, and what serve must make of it.
type incident struct {
	scenario      string
	finding, site string
	alert         string
	// cause is a phrase in the report that why makes from the evidence.
	cause string
}

// The scenarios. All but javaLeak are in Go.
const (
	lockOrder     = "hang-lock-order"
	lockForgotten = "hang-lock-forgotten"
	sqlNested     = "hang-sql-nested"
	channelLeak   = "unread-replies"
	javaLeak      = "Reminders.java"
	healthy       = "hang-none"
)

var incidents = []incident{
	{lockOrder, "deadlock", "main.moveBox", "Deadlock", "holds mutex A, taken in main.moveBox"},
	{lockForgotten, "stuck-lock", "", "StuckLock", "no holder found"},
	{sqlNested, "pool-exhausted", "main.listOrders", "PoolExhausted", "main.listOrders"},
	{channelLeak, "task-leak", "main.sendReply", "TaskLeak", "main.sendReply"},
	{javaLeak, "task-growth", "Reminders.remind", "TaskLeak", "Reminders.remind"},
}

// A fleet is one serve that watches every incident and a healthy process, and the Prometheus that scrapes it.
type fleet struct {
	prometheus
	address  string            // of serve
	evidence string            // its folder
	pids     map[string]string // by scenario
}

func startFleet(t *testing.T) fleet {
	t.Helper()
	program(t, "prometheus")
	jdks := testtarget.JDKs(t)
	target := testtarget.Build(t, testtarget.Options{NoCgo: true, Flags: []string{"-ldflags=-s -w", "-tags=libraries"}})
	cli := testtarget.CLI(t)

	f := fleet{evidence: t.TempDir(), pids: map[string]string{}}
	// Without its file of counters, a JVM that is killed leaves nothing behind.
	java := testtarget.Start(t, jdks[len(jdks)-1].Tool("java"),
		"-XX:-UsePerfData", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", filepath.Join("testdata", javaLeak))
	f.pids[javaLeak] = strconv.Itoa(java.PID)
	for _, scenario := range []string{lockOrder, lockForgotten, sqlNested, channelLeak, healthy} {
		f.pids[scenario] = strconv.Itoa(testtarget.Start(t, target, scenario).PID)
	}
	f.address = startServe(t, cli, slices.AppendSeq([]string{"-evidence", f.evidence}, maps.Values(f.pids))...)
	f.prometheus = startPrometheus(t, map[string]string{incidentsJob: f.address})
	return f
}

// The subtests take turns, but the incidents go on side by side: so their waits overlap.
func TestIncidentsAreFoundSavedAndAlertedOn(t *testing.T) {
	t.Parallel()
	f := startFleet(t)
	for _, in := range incidents {
		t.Run(in.scenario, func(t *testing.T) {
			pid := f.pids[in.scenario]
			f.await(t, fmt.Sprintf(`vtdiag_findings{pid=%q, kind=%q, site=%q, severity!="info"}`, pid, in.finding, in.site))
			f.await(t, fmt.Sprintf(`ALERTS{pid=%q, alertname=%q, alertstate="firing"}`, pid, in.alert))
			f.wantNever(t, fmt.Sprintf(`ALERTS{pid=%q, alertname!=%q, alertstate="firing"}`, pid, in.alert))
			f.wantCauseInEvidence(t, in)
		})
	}
	// By now the healthy process has been watched for as long as it took every alert to fire.
	t.Run(healthy, func(t *testing.T) {
		pid := f.pids[healthy]
		f.await(t, fmt.Sprintf(`resets(vtdiag_census_age_seconds{pid=%q}[1h]) >= 3`, pid))
		f.wantNever(t, fmt.Sprintf(`vtdiag_findings{pid=%q, severity!="info"}`, pid))
		f.wantNever(t, fmt.Sprintf(`ALERTS{pid=%q, alertstate="firing"}`, pid))
		if saved := f.dumpsOf(t, healthy); len(saved) > 0 {
			t.Errorf("saved the evidence %q", saved)
		}
	})
	t.Run("panels", f.wantRightPanels)
	t.Run("promtool check metrics", func(t *testing.T) { checkMetrics(t, f.address) })
}

// wantNever fails the test if a selector has had a series at any time.
func (f fleet) wantNever(t *testing.T, selector string) {
	t.Helper()
	if got := f.query(t, "count_over_time("+selector+"[1h])", time.Now()); len(got) > 0 {
		t.Errorf("%s has had %v", selector, got)
	}
}

func (f fleet) dumpsOf(t *testing.T, scenario string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(f.evidence, "*-"+f.pids[scenario]+"-*.json.gz"))
	check(t, err)
	return paths
}

// wantCauseInEvidence waits for a dump whose report has the finding. An earlier one may have been saved for another.
func (f fleet) wantCauseInEvidence(t *testing.T, in incident) {
	t.Helper()
	var finding string
	await(t, "evidence of "+in.finding, func() bool {
		for _, path := range f.dumpsOf(t, in.scenario) {
			report, err := exec.CommandContext(t.Context(), testtarget.CLI(t), "why", path).Output()
			check(t, err)
			if _, rest, ok := strings.Cut(string(report), " "+in.finding+": "); ok {
				finding, _, _ = strings.Cut(rest, "Remedy:")
				return true
			}
		}
		return false
	})
	if !strings.Contains(finding, in.cause) {
		t.Errorf("the finding lacks %q: %s", in.cause, finding)
	}
}
