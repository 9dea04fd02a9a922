package diagnose_test

import (
	"slices"
	"testing"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/diagnose"
)

// The daemon supervises a dozen children, reads a pipe and runs a locked event loop.
func TestSteadyWaitsStayAtInfoForHoursAndALeakDoesNot(t *testing.T) {
	steady := slices.Concat(
		pinned(12, events.Syscall, "main.supervise"), pinned(1, events.Syscall, "main.read"),
		pinned(1, events.Locked, "main.loop"))
	var history diagnose.History
	look := func(elapsed time.Duration, leaked int) *dump.Dump {
		for _, task := range steady {
			task.Pin.Age, task.Pin.AtLeast = elapsed, true
		}
		d := &dump.Dump{
			Time: time.Unix(0, 0).Add(elapsed), Tasks: slices.Concat(steady, pinned(leaked, events.Syscall, "main.leak")),
		}
		d.Summary.Threads = len(d.Tasks) + 5
		d.Summary.Limit = events.Limit{Max: 10_000, Used: d.Summary.Threads}
		history.Diagnose(d)
		return d
	}

	elapsed := time.Duration(0)
	for ; elapsed < 2*time.Hour; elapsed += 5 * time.Second {
		if d := look(elapsed, 0); d.Findings[0].Severity != dump.Info {
			t.Fatalf("after %v: %s", elapsed, headlines(d))
		}
	}
	var last *dump.Dump
	for leaked := 5; leaked <= 20; leaked += 5 {
		elapsed += time.Second
		last = look(elapsed, leaked)
	}
	if first := last.Findings[0]; first.Severity != dump.Warning || first.Site != "main.leak" {
		t.Errorf("with a leak: %s", headlines(last))
	}
}
