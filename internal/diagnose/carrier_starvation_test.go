package diagnose_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/diagnose"
)

func TestStarvationNeedsEveryCarrierAndBlamesTheHolder(t *testing.T) {
	behind := func(task *dump.Task) { task.Pin.Behind = true }
	inMap := func(task *dump.Task) { task.Pin.Holder = events.Frame{Function: "Map.compute"} }
	behindMap := func(task *dump.Task) { behind(task); inMap(task) }
	custom := func(task *dump.Task) { task.Carrier.Custom = true }
	three := lasting(3, events.Monitor, "A.wait", nil)
	for name, c := range map[string]struct {
		tasks  []dump.Task
		site   string // empty if there is no starvation
		phrase string
	}{
		"all":       {lasting(4, events.Monitor, "A.wait", nil), "A.wait", "4 of the 4"},
		"one free":  {three, "", ""},
		"seen once": {slices.Concat(three, pinned(1, events.Monitor, "A.wait")), "", ""},
		"custom":    {slices.Concat(three, lasting(1, events.Monitor, "A.wait", custom)), "", ""},
		"initializer": {
			slices.Concat(lasting(3, events.ClassInit, "A.use", behind),
				lasting(1, events.ClassInit, "B.<clinit>", nil)),
			"B.<clinit>", "3 more wait in A.use",
		},
		"monitor": {
			slices.Concat(
				lasting(2, events.Monitor, "A.get", behindMap),
				lasting(2, events.Monitor, "C.other", nil),
				lasting(1, events.Monitor, "A.load", inMap),
			),
			"A.load", "synchronized in Map.compute",
		},
		"holder elsewhere": {
			slices.Concat(lasting(3, events.Monitor, "A.get", behind), lasting(1, events.Syscall, "B.read", nil)),
			"A.get", "3 of the 4",
		},
	} {
		d := dump.Dump{Tasks: c.tasks, Summary: dump.Summary{MaxCarriers: 4}}
		diagnose.Snapshot(&d)
		var got dump.Finding
		if len(d.Findings) > 0 {
			got = d.Findings[0]
		}
		isStarved := got.Kind == dump.CarrierStarvation
		if isStarved != (c.site != "") || got.Site != c.site || !strings.Contains(got.Message, c.phrase) {
			t.Errorf("%s: got %+v", name, d.Findings)
		}
	}
}

func TestTasksThatOnlyWaitAreNoCulprits(t *testing.T) {
	waiters := lasting(2, events.Monitor, "A.get", func(task *dump.Task) { task.Pin.Behind = true })
	d := dump.Dump{Tasks: waiters, Summary: dump.Summary{MaxCarriers: 2, Queued: new(5)}}
	diagnose.Snapshot(&d)
	if len(d.Findings) != 1 || d.Findings[0].Culprits != nil || d.Findings[0].Affected != 7 {
		t.Errorf("got %+v", d.Findings)
	}
}
