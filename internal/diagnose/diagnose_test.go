package diagnose_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/diagnose"
)

// pinned returns n tasks that are pinned at one site.
func pinned(n int, reason events.Reason, site string) []dump.Task {
	frame := events.Frame{Function: site, File: "/src/main.go", Line: 7, Kind: events.AppFrame}
	tasks := make([]dump.Task, n)
	for i := range tasks {
		pin := &dump.Pin{Reason: reason, Site: frame}
		tasks[i] = dump.Task{ID: uint64(i + 1), Mounted: true, Stack: events.Stack{frame}, Pin: pin}
	}
	return tasks
}

// lasting returns n pinned tasks that have been seen twice. edit, unless nil, changes each.
func lasting(n int, reason events.Reason, site string, edit func(*dump.Task)) []dump.Task {
	tasks := pinned(n, reason, site)
	for i := range tasks {
		tasks[i].Pin.Age = time.Second
		if edit != nil {
			edit(&tasks[i])
		}
	}
	return tasks
}

// headlines returns "severity kind" for each finding.
func headlines(d *dump.Dump) string {
	var lines []string
	for _, f := range d.Findings {
		lines = append(lines, fmt.Sprint(f.Severity, " ", f.Kind))
	}
	return strings.Join(lines, ", ")
}

func TestFindingsAndSeveritiesBeginAtTheirThresholds(t *testing.T) {
	limit := func(used int) dump.Summary {
		return dump.Summary{Limit: events.Limit{Max: 100, Used: used, Source: events.GoLimit}}
	}
	foreign := func(n, threads int) dump.Summary {
		return dump.Summary{Threads: threads, Carriers: map[events.CarrierState]int{events.Foreign: n}}
	}
	carriers := func(n int) dump.Summary { return dump.Summary{MaxCarriers: n} }
	inC := func(n int) []dump.Task { return pinned(n, events.Cgo, "main.a") }
	aged := func(reason events.Reason, age time.Duration) []dump.Task {
		return lasting(1, reason, "main.a", func(task *dump.Task) { task.Pin.Age = age })
	}
	for name, c := range map[string]struct {
		tasks   []dump.Task
		summary dump.Summary
		want    string
	}{
		"few pins":          {tasks: inC(9)},
		"two sites":         {tasks: append(inC(9), pinned(9, events.Cgo, "main.b")...)},
		"some pins":         {tasks: inC(10), want: "info pin-hotspot"},
		"dozens of pins":    {tasks: inC(99), want: "info pin-hotspot"},
		"many pins":         {tasks: inC(100), want: "warning pin-hotspot"},
		"spare carriers":    {inC(10), carriers(21), "info pin-hotspot"},
		"half the carriers": {inC(10), carriers(20), "warning pin-hotspot"},
		"half the limit":    {inC(50), limit(55), "warning pin-hotspot"},
		"raw call":          {tasks: aged(events.RawSyscall, 0), want: "warning processor-held"},
		"stuck raw call":    {tasks: aged(events.RawSyscall, time.Second), want: "critical processor-held"},
		"young pin":         {tasks: aged(events.Syscall, 9*time.Second)},
		"old pin":           {tasks: aged(events.Syscall, 10*time.Second), want: "info long-pin"},
		"lost carrier":      {aged(events.Monitor, 10*time.Second), carriers(4), "warning long-pin"},
		"room left":         {summary: limit(79)},
		"near limit":        {summary: limit(80), want: "warning thread-limit"},
		"at limit":          {summary: limit(95), want: "critical thread-limit"},
		"small C pool":      {summary: foreign(15, 20)},
		"C minority":        {summary: foreign(20, 40)},
		"C majority":        {summary: foreign(16, 30), want: "info foreign-threads"},
		"most severe first": {
			append(inC(10), aged(events.RawSyscall, time.Second)...), limit(80),
			"critical processor-held, warning thread-limit, info pin-hotspot",
		},
	} {
		d := &dump.Dump{Tasks: c.tasks, Summary: c.summary}
		diagnose.Snapshot(d)
		if got := headlines(d); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestASavedDumpKeepsWhatOnlyAWatchCouldKnow(t *testing.T) {
	d := &dump.Dump{Tasks: pinned(12, events.Cgo, "main.a")}
	diagnose.Snapshot(d)
	hotspot := d.Findings[0]
	growth := dump.Finding{Kind: dump.ThreadGrowth, Severity: dump.Warning, Site: "main.a", Message: "Threads grew."}
	want := []dump.Finding{growth, hotspot}

	withoutCulprits := hotspot
	withoutCulprits.Culprits = nil
	for name, saved := range map[string]*dump.Dump{
		"whole":           {Tasks: d.Tasks, Findings: []dump.Finding{hotspot, growth}},
		"cut off":         {Tasks: d.Tasks[:10], Findings: []dump.Finding{hotspot, growth}},
		"an older vtdiag": {Tasks: d.Tasks, Findings: []dump.Finding{withoutCulprits, growth}},
		"a missing rule":  {Tasks: d.Tasks, Findings: []dump.Finding{growth}},
	} {
		diagnose.Snapshot(saved)
		if diff := cmp.Diff(want, saved.Findings); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
