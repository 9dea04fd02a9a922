package main

import (
	"bytes"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

func newTestHarness(t *testing.T, program string) *harness {
	t.Helper()
	h := &harness{dir: t.TempDir(), runs: 1, scale: 1}
	if err := h.build(t.Context(), ".", program); err != nil {
		t.Fatal(err)
	}
	return h
}

func TestPeakMemoryIsTheChildsOwn(t *testing.T) {
	h := newTestHarness(t, "./meter")
	ballast := bytes.Repeat([]byte{1}, 100e6)
	defer runtime.KeepAlive(ballast)

	s, err := h.measure(h.process(t.Context(), "dd", "if=/dev/zero", "bs=30MB", "count=1", "status=none"))
	if err != nil {
		t.Fatal(err)
	}
	if s.peakMB < 30 || s.peakMB > 40 {
		t.Errorf("a process with a 30 MB buffer peaked at %.1f MB", s.peakMB)
	}
}

func TestCrowd(t *testing.T) {
	want := census{parked: 100, pinned: 5}
	crowd, err := newTestHarness(t, "./load").startTarget(t.Context(), "crowd", want.parked, want.pinned)
	if err != nil {
		t.Fatal(err)
	}
	defer crowd.stop()

	var got census
	if err := crowd.get(t.Context(), fullProfile, got.readTraceback); err != nil || got != want {
		t.Errorf("census = %+v, %v; want %+v", got, err, want)
	}

	const pause = 200 * time.Millisecond
	pid, err := strconv.Atoi(crowd.pid)
	if err != nil {
		t.Fatal(err)
	}
	s, err := crowd.watch(t.Context(), timed(func() error {
		if err := syscall.Kill(pid, syscall.SIGSTOP); err != nil {
			return err
		}
		time.Sleep(pause)
		return syscall.Kill(pid, syscall.SIGCONT)
	}))()
	if err != nil || s.stall < pause/2 {
		t.Errorf("stall = %v, %v; want about %v", s.stall, err, pause)
	}
}

func TestCensusOfJSON(t *testing.T) {
	const dump = `{"summary": {"tasks": 4}, "tasks": [
		{"stack": [{"function": "main.park"}]},
		{"stack": []},
		{"stack": [{"function": "main.pin"}]},
		{"stack": [{"function": "syscall.read"}, {"function": "main.pin"}], "pin": {"reason": "syscall"}}
	], "findings": []}`
	var got census
	want := census{parked: 1, pinned: 1}
	if err := got.readJSON(strings.NewReader(dump)); err != nil || got != want {
		t.Errorf("census = %+v, %v; want %+v", got, err, want)
	}
	if err := got.readJSON(strings.NewReader(strings.TrimSuffix(dump, "}"))); err == nil {
		t.Error("a dump that was cut off passed as whole")
	}
}
