//go:build linux

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
)

// wantConsistent checks that a dump's summary agrees with its tasks, and that
// it explains what it lacks.
func wantConsistent(t *testing.T, d *dump.Dump) {
	t.Helper()
	ids, tids := map[uint64]bool{}, map[int]bool{}
	var mounted, pinned, threads int
	for _, task := range d.Tasks {
		ids[task.ID] = true
		if task.Mounted {
			mounted++
			tids[task.Carrier.TID] = true
		}
		if task.Pin != nil {
			pinned++
		}
		if task.Mounted != (task.Carrier.TID != 0) || (task.Pin != nil && !task.Mounted) {
			t.Errorf("mounted, carrier and pin disagree: %+v", task)
		}
		if len(task.Stack) == 0 && task.StackNote == "" {
			t.Errorf("no stack and no reason: %+v", task)
		}
	}
	for _, n := range d.Summary.Carriers {
		threads += n
	}
	wantEqual(t, "distinct ids", len(ids), len(d.Tasks))
	wantEqual(t, "distinct carriers", len(tids), mounted)
	wantEqual(t, "summary.mounted", d.Summary.Mounted, mounted)
	wantEqual(t, "summary.pinned", d.Summary.Pinned, pinned)
	wantEqual(t, "sum of summary.carriers", threads, d.Summary.Threads)
	for _, f := range d.Findings {
		if f.Message == "" || f.Remedy == "" {
			t.Errorf("a finding lacks its message or remedy: %+v", f)
		}
	}
}

// pins counts pins by reason and site, such as "cgo sleepInC".
type pins map[string]int

func wantPins(t *testing.T, d *dump.Dump, want pins) {
	t.Helper()
	got := pins{}
	for _, task := range d.Tasks {
		if task.Pin != nil {
			got[fmt.Sprint(task.Pin.Reason, " ", ownName(task.Pin.Site))]++
		}
	}
	wantEqual(t, "pins", got, want)
}

func wantFindings(t *testing.T, d *dump.Dump, want ...dump.FindingKind) {
	t.Helper()
	var got []dump.FindingKind
	for _, f := range d.Findings {
		got = append(got, f.Kind)
	}
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Fatalf("findings = %+v, want the kinds %q", d.Findings, want)
	}
}

// ownName returns the name of one of the target's functions without its
// package, which "go test" calls by its import path.
func ownName(f events.Frame) string {
	return strings.TrimPrefix(strings.TrimPrefix(f.Function, "main."), "example.com/target.")
}

func calls(task dump.Task, function string) bool {
	return slices.ContainsFunc(task.Stack, func(f events.Frame) bool { return ownName(f) == function })
}

// tasksIn returns the n tasks that have function on their stacks.
func tasksIn(t *testing.T, d *dump.Dump, function string, n int) []dump.Task {
	t.Helper()
	found := slices.DeleteFunc(slices.Clone(d.Tasks), func(task dump.Task) bool { return !calls(task, function) })
	if len(found) != n {
		t.Fatalf("%d tasks are in %s, want %d; all of them:\n%+v", len(found), function, n, d.Tasks)
	}
	return found
}

// blockerOf returns what a task that must be pinned waits for.
func blockerOf(t *testing.T, task dump.Task) string {
	t.Helper()
	if task.Pin == nil {
		t.Fatalf("not pinned: %+v", task)
	}
	return task.Pin.BlockedOn
}
