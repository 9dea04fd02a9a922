//go:build linux

package golang

import (
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/proc"
	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// startShop builds testdata/shop without symbols, and starts it.
func startShop(t *testing.T, toolchain testtarget.Toolchain) (pid int) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "shop")
	build := testtarget.GoCommand(t, testtarget.Options{Toolchain: toolchain, NoCgo: true},
		"build", "-ldflags=-s -w", "-o", path)
	build.Dir = filepath.Join("testdata", "shop")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	shop := exec.CommandContext(t.Context(), path)
	if err := shop.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = shop.Wait() }) // The end of the test's context kills it.
	return shop.Process.Pid
}

// pinnedInPause returns the task that is blocked in syscall.Pause, if the process has started and has one.
func pinnedInPause(t *testing.T, pid int) (task dump.Task, ok bool) {
	k, err := proc.Open(pid)
	if err != nil {
		t.Fatal(err)
	}
	defer k.Close()
	p, err := Open(k)
	if err != nil {
		return task, false
	}
	d, err := p.Dump(t.Context(), false)
	if err != nil {
		t.Fatal(err)
	}
	isPause := func(f events.Frame) bool { return f.Function == "syscall.Pause" }
	for _, task := range d.Tasks {
		if task.Pin != nil && slices.ContainsFunc(task.Stack, isPause) {
			return task, true
		}
	}
	return task, false
}

func TestTheSiteIsInTheMainModule(t *testing.T) {
	for _, toolchain := range testtarget.Toolchains(t) {
		pid := startShop(t, toolchain)
		var task dump.Task
		testtarget.Await(t, "the target to block", func() (ok bool) {
			task, ok = pinnedInPause(t, pid)
			return ok
		})

		want := map[string]events.FrameKind{
			"example.com/shop/driver.Query": events.LibraryFrame,
			"example.com/shop/store.Load":   events.AppFrame,
			"main.main":                     events.AppFrame,
		}
		got := map[string]events.FrameKind{}
		for _, frame := range task.Stack {
			if frame.Kind != events.RuntimeFrame {
				got[frame.Function] = frame.Kind
			}
		}
		if diff := cmp.Diff(want, got); diff != "" || task.Pin.Site.Function != "example.com/shop/store.Load" {
			t.Errorf("%v: the site is %v, and the frames outside the runtime (-want +got):\n%s",
				toolchain, task.Pin.Site, diff)
		}
	}
}
