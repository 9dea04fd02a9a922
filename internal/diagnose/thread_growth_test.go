package diagnose_test

import (
	"strings"
	"testing"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/diagnose"
)

func TestThreadGrowth(t *testing.T) {
	for name, c := range map[string]struct {
		added  func(second int) int // threads
		pinned bool
		want   string
	}{
		"fast leak":        {func(s int) int { return 10 * s }, true, "in about 3m17s; pins pile up in main.leak"},
		"slow leak":        {func(s int) int { return s / 20 }, true, "grew by 15 in 5m0s"},
		"one burst":        {func(s int) int { return min(s/10, 1) * 500 }, true, ""},
		"start-up":         {func(s int) int { return min(10*s, 64) }, false, ""},
		"leak with no pin": {func(s int) int { return s }, false, "no one site"},
	} {
		var history diagnose.History
		var born []int
		got := ""
		for second := 0; second < 400 && got == ""; second++ {
			threads := c.added(second)
			for c.pinned && len(born) < threads {
				born = append(born, second)
			}
			limit := events.Limit{Max: 2000, Used: threads, Source: events.GoLimit}
			d := dump.Dump{
				Time: time.Unix(int64(second), 0), Tasks: pinned(len(born), events.Syscall, "main.leak"),
				Summary: dump.Summary{Threads: threads, Limit: limit},
			}
			for i, task := range d.Tasks {
				task.Pin.Age = time.Duration(second-born[i]) * time.Second
			}
			history.Diagnose(&d)
			if len(d.Findings) > 0 && d.Findings[0].Kind == dump.ThreadGrowth {
				got = d.Findings[0].Message
			}
		}
		if !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
