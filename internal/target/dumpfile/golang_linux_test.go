package dumpfile

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/target/input"
	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// savedActivities counts the tasks of the scenario "saved" by their function and what they do.
func savedActivities(t *testing.T, d *dump.Dump, wantLabels bool) map[string]int {
	t.Helper()
	counts := map[string]int{}
	for task := range d.All() {
		site, _ := task.Site()
		name := strings.TrimPrefix(site.Function, "main.")
		if !strings.HasPrefix(name, "saved") || name == "saved" {
			continue
		}
		if wantLabels && (task.Labels["in"] != name || task.Labels["odd"] != `a: "b", c`) {
			t.Errorf("%s has the labels %q", name, task.Labels)
		}
		if task.HasLeaked() {
			name += ", leaked"
		}
		counts[name+": "+task.Activity()]++
	}
	return counts
}

func TestEachProfileOfARealProgram(t *testing.T) {
	t.Parallel()
	all := func(receive, send string) map[string]int {
		return map[string]int{
			"savedLock: waiting for a mutex": 3, "savedRLock: waiting for a read lock": 3, "savedSleep: sleeping": 3,
			"savedWait: waiting for a group of tasks": 3, "savedRead: pinned (syscall)": 3,
			"savedReceive: " + receive: 3, send: 3,
		}
	}
	files := map[string]map[string]int{
		"goroutine.0":     all("waiting to receive", "savedSend: waiting to send"),
		"goroutine.1":     all("chan or select", "savedSend: chan or select"),
		"goroutine.2":     all("waiting to receive", "savedSend: waiting to send"),
		"goroutineleak.0": {"savedSend, leaked: waiting to send": 3},
		"goroutineleak.1": {"savedSend, leaked: chan or select": 3},
		"goroutineleak.2": all("waiting to receive", "savedSend, leaked: waiting to send"),
	}
	for i, toolchain := range testtarget.Toolchains(t) {
		dir := t.TempDir()
		testtarget.Start(t, testtarget.Build(t, testtarget.Options{Toolchain: toolchain}), "saved", dir)
		mutex, err := os.ReadFile(filepath.Join(dir, "mutex"))
		if err != nil {
			t.Fatal(err)
		}
		for name, want := range files {
			isOfLeaks, isTraceback := strings.Contains(name, "leak"), strings.HasSuffix(name, ".2")
			if isOfLeaks && i > 0 { // Only the newest release has that profile.
				continue
			}
			t.Run(toolchain.Version+"/"+name, func(t *testing.T) {
				var d *dump.Dump
				if err := input.Read(t.Context(), filepath.Join(dir, name), func(r io.Reader) (err error) {
					d, err = Read(r, 0)
					return err
				}); err != nil {
					t.Fatal(err)
				}
				if diff := cmp.Diff(want, savedActivities(t, d, !isTraceback)); diff != "" {
					t.Error(diff)
				}
				if f := goFinding(d, dump.TaskLeak); (f.Site == "main.savedSend") != isOfLeaks {
					t.Errorf("the finding of leaks is %+v", f)
				}
				if !isTraceback {
					wantGoNote(t, d, "inferred from its stack")
					return
				}
				for task := range d.All() {
					if task.State == "sync.Mutex.Lock" && task.Wait.Object != string(mutex) {
						t.Errorf("task %d waits for %s, want %s", task.ID, task.Wait.Object, mutex)
					}
				}
			})
		}
	}
}
