package dump_test

import (
	"strings"
	"testing"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/diagnose"
	"github.com/vtdiag/vtdiag/internal/snapshot"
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

func textOf(t *testing.T, d *dump.Dump) string {
	t.Helper()
	snapshot.Finish(d)
	diagnose.Snapshot(d)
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
	collectors := dump.ThreadCount{Name: "GC Thread", State: "running", Count: 2}
	d.Pause = &dump.Pause{Age: 2 * time.Second, Threads: []dump.ThreadCount{collectors}}
	text := textOf(t, d)
	if !strings.HasPrefix(text, "critical gc-pause:") ||
		!strings.Contains(text, `2 "GC Thread" running`) || strings.Contains(text, "mounted") {
		t.Errorf("in a pause:\n%s", text)
	}
}

func TestTextNamesMonitorsContainersAndMain(t *testing.T) {
	var tasks []dump.Task
	for _, name := range []string{"lib.A.get", "lib.B.put"} {
		for _, task := range pinned(9, events.Monitor, "App.nap") {
			task.Pin.Holder, task.Container = events.Frame{Function: name, Monitors: 2}, "ThreadPerTaskExecutor"
			task.Stack = append(task.Stack, task.Pin.Holder)
			tasks = append(tasks, task)
		}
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

func TestTextNamesTheCommonestBlockerOfMany(t *testing.T) {
	d := dump.Dump{Tasks: pinned(5000, events.Syscall, "main.load")}
	for i, task := range d.Tasks {
		task.Pin.BlockedOn = "openat /mnt/nfs"
		if i < 100 {
			task.Pin.BlockedOn = "read " + strings.Repeat("x", i)
		}
	}
	text := textOf(t, &d)
	if strings.Count(text, "\n") > 24 || !strings.Contains(text, "and 4,896 more, blocked on openat /mnt/nfs") {
		t.Errorf("want one screen with the common blocker, got:\n%s", text)
	}
}
