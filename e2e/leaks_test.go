//go:build linux

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/testtarget"
)

func TestWhyNamesALeakThatGoesOn(t *testing.T) {
	t.Parallel()
	d := decode(t, run(t, vtdiag(t, "why", pid(start(t, "chan-leak")), "-format", "json")).output(t))
	if len(d.Findings) != 1 {
		t.Fatalf("got the findings %+v and the notes %q, want one leak", d.Findings, d.Notes)
	}
	f := d.Findings[0]
	wantEqual(t, "the finding", fmt.Sprint(f.Severity, " ", f.Kind, " ", f.Site), "warning task-leak main.askOnce.func1")
	// The tasks that leak meanwhile may keep the process from standing still. Garbage then hides some of the others.
	if len(f.Culprits) < 4990 && !strings.Contains(f.Message, "probably") {
		t.Errorf("got %q, want about 5,000 or more", f.Message)
	}

	// The finding must follow from the stored tasks, and not merely be kept.
	d.Findings = nil
	var stored strings.Builder
	check(t, d.WriteJSON(&stored))
	fromStdin := vtdiag(t, "why", "-")
	fromStdin.Stdin = strings.NewReader(stored.String())
	report := run(t, fromStdin).output(t)
	wantPhrases(t, "the report", report, f.Text(dump.TextOptions{}),
		"leaked in main.askOnce.func1 (leaks.go:", "iB of stack", "waiting to send: chan int, unbuffered",
		"started in main.askOnce (leaks.go:")
	if strings.Count(report, "\n") > screenLines {
		t.Errorf("the report does not fit a screen:\n%s", report)
	}
}

func TestWhyNamesADeadlockOfALockAndAChannel(t *testing.T) {
	t.Parallel()
	hang{"leak-mixed", "critical deadlock, blaming [shipBox], affecting 31", []string{
		"A task holds a mutex while waiting to send in main.shipBox", "only a task that needs this mutex can wake it",
	}}.check(t, buildHangs(t, testtarget.Toolchains(t)[0]))
}
