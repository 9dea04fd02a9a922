//go:build linux

package e2e

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/events/jfr"
	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// writeCrash returns a recording of a minute, in which a process exits while it is pinned in a driver.
func writeCrash(t *testing.T) string {
	t.Helper()
	start := time.Date(2027, 1, 2, 15, 4, 0, 0, time.UTC)
	exit := start.Add(time.Minute)
	stack := events.Stack{
		{Function: "example.org/driver.Exec", File: "driver.go", Line: 1, Kind: events.LibraryFrame},
		{Function: "example.com/billing.Charge", File: "billing.go", Line: 2, Kind: events.LibraryFrame},
		{Function: "main.pay", File: "main.go", Line: 3, Kind: events.AppFrame},
	}
	var content bytes.Buffer
	w := jfr.NewWriter(&content, start)
	w.AddFinding(jfr.Finding{Time: start.Add(time.Second), PID: 7,
		Kind: dump.PinHotspot, Severity: dump.Warning, Message: "Many\x1b[2J are pinned.", Remedy: "Bound them."})
	w.Add(&events.Event{
		Kind: events.Pinned, Time: exit, Duration: time.Second, PID: 7, Outcome: events.Exited,
		Reason: events.Cgo, Stack: stack, Site: stack[2], Via: stack[1].Function, Labels: map[string]string{"tenant": "a"},
	})
	w.AddExit(jfr.Exit{Time: exit, PID: 7})
	check(t, w.Close(exit))
	file := filepath.Join(t.TempDir(), "crash.jfr")
	check(t, os.WriteFile(file, content.Bytes(), 0o600))
	return file
}

func TestASummaryGivesTheTimeRangeTheExitAndTheFindings(t *testing.T) {
	t.Parallel()
	file := writeCrash(t)
	summary := run(t, vtdiag(t, "print", file, "-summary")).output(t)
	wantPhrases(t, "the summary", summary,
		"Recorded from 2027-01-02T15:04:00.000Z to 2027-01-02T15:05:00.000Z",
		"Process 7 exited at 2027-01-02T15:05:00.000Z", "1 pin of process 7 went on until then",
		"warning pin-hotspot: Many", "at 2027-01-02T15:04:01.000Z", "Remedy: Bound them.")
	wantOnlyText(t, summary)
	wantPhrases(t, "the list", run(t, vtdiag(t, "print", file)).output(t), "still pinned (cgo)")

	for _, jdk := range testtarget.JDKs(t) {
		wantPhrases(t, "jfr print", run(t, command(t, jdk.Tool("jfr"), "print", file)).output(t),
			"vtdiag.Finding", `remedy = "Bound them."`, "vtdiag.ProcessExit", "jdk.VirtualThreadPinned", `"tenant"="a"`)
	}
}

func TestPrintTakesTheApplicationFromApp(t *testing.T) {
	t.Parallel()
	file := writeCrash(t)
	wantEqual(t, "the site", printed(t, file)[0].Site.Function, "main.pay")
	wantEqual(t, "the site with -app", printed(t, file, "-app", "example.com/")[0].Site.Line, 2)
	summary := run(t, vtdiag(t, "print", file, "-summary", "-app", "example.com/")).output(t)
	wantPhrases(t, "the summary", summary, "billing.Charge (billing.go:2)")
}
