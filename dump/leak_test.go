package dump_test

import (
	"strings"
	"testing"
	"time"

	"github.com/vtdiag/vtdiag/dump"
)

func TestAReportClaimsOnlyTheLeaksThatWereLookedFor(t *testing.T) {
	for unseen, d := range map[string]dump.Dump{
		"leaks.":                           {},
		"leaks, which in a JVM show only":  {Process: dump.Process{Runtime: dump.JVM}},
		"whether 3 tasks can ever wake.":   {LeakSearch: &dump.LeakSearch{Suspects: 5, Undecided: 3}},
		"leaks on what is still reachable": {LeakSearch: &dump.LeakSearch{Suspects: 5}},
	} {
		d.Interval = time.Second
		text := reportOf(t, &d)
		claimsLeaks, isWhole := strings.Contains(text, "stuck locks, leaks,"), strings.HasSuffix(unseen, "reachable")
		if !strings.Contains(text, "Not examined: stalls of less than 1s, and "+unseen) || claimsLeaks != isWhole {
			t.Errorf("want %q, and leaks looked for to be %t:\n%s", unseen, isWhole, text)
		}
	}
}
