package dump_test

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
)

func TestJSONHasAnEntryForEveryTask(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := dump.Dump{Tasks: rapid.SliceOfN(rapid.Make[dump.Task](), 0, 4).Draw(t, "mounted")}
		for _, common := range rapid.SliceOfN(rapid.Make[dump.Task](), 0, 3).Draw(t, "groups") {
			common.ID, common.Identity = 0, dump.Identity{}
			group := dump.Group{Task: common}
			for id, identity := range rapid.SliceOfN(rapid.Make[*dump.Identity](), 1, 4).Draw(t, "identities") {
				group.Add(uint64(id), identity)
			}
			d.Unmounted = append(d.Unmounted, group)
		}
		d.Diagnose()
		var out bytes.Buffer
		var got dump.Dump
		if err := d.WriteJSON(&out); err != nil {
			t.Fatal(err)
		}
		if err := json.Unmarshal(out.Bytes(), &got); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(slices.Collect(d.All()), got.Tasks, cmpopts.EquateEmpty()); diff != "" {
			t.Fatalf("(-written +read):\n%s", diff)
		}
	})
}

func pinned(n int, reason events.Reason, site string) []dump.Task {
	frame := events.Frame{Function: site, File: "/src/main.go", Line: 7}
	tasks := make([]dump.Task, n)
	for i := range tasks {
		tasks[i] = dump.Task{ID: uint64(i + 1), Mounted: true, Stack: events.Stack{frame}, Pin: &dump.Pin{Reason: reason, Site: frame}}
	}
	return tasks
}

func TestFindingsBeginAtTheirThresholds(t *testing.T) {
	limit := func(used int) dump.Summary {
		return dump.Summary{Limit: events.Limit{Max: 100, Used: used, Source: events.GoLimit}}
	}
	foreign := func(n, threads int) dump.Summary {
		return dump.Summary{Threads: threads, Carriers: map[events.CarrierState]int{events.Foreign: n}}
	}
	for name, c := range map[string]struct {
		dump dump.Dump
		want []dump.FindingKind
	}{
		"few pins":     {dump.Dump{Tasks: pinned(9, events.Cgo, "main.a")}, nil},
		"many pins":    {dump.Dump{Tasks: pinned(10, events.Cgo, "main.a")}, []dump.FindingKind{dump.PinHotspot}},
		"two sites":    {dump.Dump{Tasks: append(pinned(9, events.Cgo, "main.a"), pinned(9, events.Cgo, "main.b")...)}, nil},
		"raw call":     {dump.Dump{Tasks: pinned(1, events.RawSyscall, "main.a")}, []dump.FindingKind{dump.ProcessorHeld}},
		"room left":    {dump.Dump{Summary: limit(79)}, nil},
		"near limit":   {dump.Dump{Summary: limit(80)}, []dump.FindingKind{dump.ThreadLimit}},
		"small C pool": {dump.Dump{Summary: foreign(15, 20)}, nil},
		"C minority":   {dump.Dump{Summary: foreign(20, 40)}, nil},
		"C majority":   {dump.Dump{Summary: foreign(16, 30)}, []dump.FindingKind{dump.ForeignThreads}},
	} {
		c.dump.Diagnose()
		var got []dump.FindingKind
		for _, finding := range c.dump.Findings {
			got = append(got, finding.Kind)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: findings %v, want %v", name, got, c.want)
		}
	}
}

func TestTextNamesTheCommonestBlockerOfMany(t *testing.T) {
	d := dump.Dump{Tasks: pinned(5000, events.Syscall, "main.load")}
	for i, task := range d.Tasks {
		if task.Pin.BlockedOn = "openat /mnt/nfs"; i < 100 {
			task.Pin.BlockedOn = "read " + strings.Repeat("x", i)
		}
	}
	d.Diagnose()
	var out strings.Builder
	if err := d.WriteText(&out, dump.TextOptions{}); err != nil {
		t.Fatal(err)
	}
	if text := out.String(); strings.Count(text, "\n") > 24 || !strings.Contains(text, "and 4,896 more, blocked on openat /mnt/nfs") {
		t.Errorf("want one screen with the common blocker, got:\n%s", text)
	}
}
