package tracer

import (
	"strings"
	"testing"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/watch"
)

func TestNoPinsIsSaidOnlyOfWhatWasExamined(t *testing.T) {
	const doubt = "vtdiag: no pin was seen, but some may have been missed\n"
	stop := watch.Gaps{Count: 1, Total: 2 * time.Second}
	for want, s := range map[string]summary{
		"vtdiag: no pins\n":                             {coverage: watch.Coverage{Programs: 1}},
		"vtdiag: watched 2 programs\nvtdiag: no pins\n": {coverage: watch.Coverage{Programs: 2, IsFamily: true}},
		"vtdiag: no Go program or JVM was watched\n":    {},
		"vtdiag: 1 read failed\n" + doubt:               {coverage: watch.Coverage{Programs: 1, Misses: 1}},
		doubt:                                           {coverage: watch.Coverage{Programs: 1}, lostEvents: 1},
		"vtdiag: the watch had a gap of 2s, when vtdiag was stopped or starved of CPU\n" + doubt: {
			coverage: watch.Coverage{Programs: 1, Gaps: stop},
		},
	} {
		var out strings.Builder
		if err := newTextPrinter(&out, Options{}).summary(s); err != nil || out.String() != want {
			t.Errorf("got %q, %v; want %q", &out, err, want)
		}
	}
}

func TestInfoFindingsAreFoldedIntoOneLine(t *testing.T) {
	var out strings.Builder
	tr := tracer{out: newTextPrinter(&out, Options{})}
	for _, site := range []string{"main.d", "main.c", "main.b", "main.a", "main.a"} {
		tr.finding(dump.Process{}, dump.Finding{Kind: dump.LongPin, Severity: dump.Info, Site: site})
	}
	tr.finding(dump.Process{}, dump.Finding{Kind: dump.ForeignThreads, Severity: dump.Info})
	tr.finding(dump.Process{}, dump.Finding{Kind: dump.ThreadLimit, Severity: dump.Warning})
	if text := out.String(); !strings.Contains(text, "warning thread-limit") || strings.Contains(text, "info") {
		t.Errorf("while the watch runs, got:\n%s", text)
	}
	out.Reset()
	tr.conclude(ending{coverage: watch.Coverage{Programs: 1}})
	const want = "vtdiag: info, which may be intended: foreign-threads; " +
		"long-pin in main.a, main.b, main.c and 1 more site\nvtdiag: no pins\n"
	if out.String() != want {
		t.Errorf("at the end, got:\n%s", &out)
	}
}
