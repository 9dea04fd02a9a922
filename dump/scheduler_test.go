package dump_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
)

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

func TestStarvationNeedsEveryCarrierAndBlamesTheHolder(t *testing.T) {
	behind := func(task *dump.Task) { task.Pin.Behind = true }
	inMap := func(task *dump.Task) { task.Pin.Holder = events.Frame{Function: "Map.compute"} }
	behindMap := func(task *dump.Task) { behind(task); inMap(task) }
	three := lasting(3, events.Monitor, "A.wait", nil)
	for name, c := range map[string]struct {
		tasks  []dump.Task
		site   string // empty if there is no starvation
		phrase string
	}{
		"all":       {lasting(4, events.Monitor, "A.wait", nil), "A.wait", "4 of the 4"},
		"one free":  {three, "", ""},
		"seen once": {slices.Concat(three, pinned(1, events.Monitor, "A.wait")), "", ""},
		"custom":    {slices.Concat(three, lasting(1, events.Monitor, "A.wait", func(task *dump.Task) { task.Carrier.Custom = true })), "", ""},
		"initializer": {
			slices.Concat(lasting(3, events.ClassInit, "A.use", behind), lasting(1, events.ClassInit, "B.<clinit>", nil)),
			"B.<clinit>", "3 more wait in A.use",
		},
		"monitor": {
			slices.Concat(lasting(2, events.Monitor, "A.get", behindMap), lasting(2, events.Monitor, "C.other", nil), lasting(1, events.Monitor, "A.load", inMap)),
			"A.load", "synchronized in Map.compute",
		},
		"holder elsewhere": {
			slices.Concat(lasting(3, events.Monitor, "A.get", behind), lasting(1, events.Syscall, "B.read", nil)), "A.get", "3 of the 4",
		},
	} {
		d := dump.Dump{Tasks: c.tasks, Summary: dump.Summary{MaxCarriers: 4}}
		d.Diagnose()
		var got dump.Finding
		if len(d.Findings) > 0 {
			got = d.Findings[0]
		}
		if (got.Kind == dump.CarrierStarvation) != (c.site != "") || got.Site != c.site || !strings.Contains(got.Message, c.phrase) {
			t.Errorf("%s: got %+v", name, d.Findings)
		}
	}
}

func TestPressureBeginsAtHalfAndEndsLower(t *testing.T) {
	var history dump.History
	for i, c := range []struct {
		percent int
		want    bool
	}{{49, false}, {50, true}, {41, true}, {39, false}, {45, false}} {
		site := func(name string, percent int) dump.PinnedTime {
			return dump.PinnedTime{Pin: *pinned(1, events.Monitor, name)[0].Pin, Time: time.Duration(percent) * 100 * time.Millisecond}
		}
		d := dump.Dump{
			Summary:  dump.Summary{MaxCarriers: 2},
			Pressure: &dump.Pressure{Window: 5 * time.Second, Sites: []dump.PinnedTime{site("A.minor", 9), site("A.major", c.percent-9)}},
		}
		d.Diagnose()
		history.Diagnose(&d)
		if (len(d.Findings) == 1) != c.want {
			t.Fatalf("review %d: got %+v", i, d.Findings)
		}
		if c.want && (d.Findings[0].Site != "A.major" || !strings.Contains(d.Findings[0].Message, "9% (monitor) in A.minor")) {
			t.Errorf("review %d: got %+v", i, d.Findings)
		}
	}
}

func textOf(t *testing.T, d *dump.Dump) string {
	t.Helper()
	d.Diagnose()
	var out strings.Builder
	if err := d.WriteText(&out, dump.TextOptions{}); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestAPausedJVMIsNotSaidToHaveNoTasks(t *testing.T) {
	d := &dump.Dump{Process: dump.Process{Runtime: dump.JVM}, Summary: dump.Summary{Threads: 20}}
	if text := textOf(t, d); !strings.Contains(text, "0 mounted") {
		t.Errorf("without a pause:\n%s", text)
	}
	d.Pause = &dump.Pause{Age: 2 * time.Second, Threads: []dump.ThreadCount{{Name: "GC Thread", State: "running", Count: 2}}}
	text := textOf(t, d)
	if !strings.HasPrefix(text, "gc-pause:") || !strings.Contains(text, `2 "GC Thread" running`) || strings.Contains(text, "mounted") {
		t.Errorf("in a pause:\n%s", text)
	}
}

func TestTextNamesMonitorsContainersAndMain(t *testing.T) {
	var tasks []dump.Task
	for _, name := range []string{"lib.A.get", "lib.B.put"} {
		tasks = append(tasks, lasting(9, events.Monitor, "App.nap", func(task *dump.Task) {
			task.Pin.Holder, task.Container = events.Frame{Function: name, Monitors: 2}, "ThreadPerTaskExecutor"
			task.Stack = append(task.Stack, task.Pin.Holder)
		})...)
	}
	text := textOf(t, &dump.Dump{Process: dump.Process{Runtime: dump.JVM, Main: "shop.jar"}, Tasks: tasks})
	for _, phrase := range []string{
		"No findings", // as one site they would be a hotspot
		"shop.jar", "synchronized in lib.A.get", "lib.B.put <== monitors:2", "started in ThreadPerTaskExecutor",
	} {
		if !strings.Contains(text, phrase) {
			t.Errorf("the text lacks %q:\n%s", phrase, text)
		}
	}
}
