package dump_test

import (
	"strings"
	"testing"
	"time"

	"github.com/vtdiag/vtdiag/dump"
)

func TestAReportOfAFileShowsAgesAndClearsNoCrowdAtALock(t *testing.T) {
	crowd := waiting(1, 14, "main.pay", dump.Wait{Kind: dump.WaitMutex, Age: 2 * time.Minute})
	const caution = "But 14 tasks wait for locks"
	d := &dump.Dump{FromRuntime: true, Unmounted: []dump.Group{crowd}}
	if text := reportOf(t, d); !strings.Contains(text, caution) || !strings.Contains(text, "main.pay; for up to 2m") {
		t.Errorf("got\n%s", text)
	}
	d.FromRuntime, d.Interval = false, time.Second
	if text := reportOf(t, d); strings.Contains(text, caution) {
		t.Errorf("live looks gave\n%s", text)
	}
}

func TestAReportCountsTasksWithoutIDs(t *testing.T) {
	d := &dump.Dump{Findings: []dump.Finding{{Kind: dump.TaskLeak, Severity: dump.Warning, Site: "main.ask"}}}
	for _, function := range []string{"main.serve", "main.ask"} {
		group := waiting(0, 12, function, dump.Wait{Kind: dump.WaitSend})
		clear(group.IDs)
		d.Unmounted = append(d.Unmounted, group)
	}
	text := reportOf(t, d)
	if !strings.Contains(text, "12 tasks, waiting to send:\n    sync.Wait\n  > main.ask\n") ||
		!strings.Contains(text, "12 waiting to send in main.serve") {
		t.Errorf("got\n%s", text)
	}
}

func TestAReportOpensWithTheCrash(t *testing.T) {
	const crash, test = "The process ended with: panic: test timed out after 1s.", "TestPay timed out."
	text := reportOf(t, &dump.Dump{Notes: []string{"Another.", crash, test}})
	if !strings.HasPrefix(text, crash+"\n"+test+"\n\n") || strings.Count(text, "Note: ") != 1 {
		t.Errorf("got\n%s", text)
	}
}
