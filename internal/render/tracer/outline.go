package tracer

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events/jfr"
	"github.com/vtdiag/vtdiag/internal/render/printable"
)

// OutlineText tells the time range of a recording, its exits and its findings, the most severe first.
// atExit counts, by pid, the pins that went on until their program ended. It never says that there was
// no finding or no exit, since a JVM's recording could not tell.
func OutlineText(outline jfr.Outline, atExit map[int]int, opts dump.TextOptions) string {
	var b strings.Builder
	fmt.Fprintf(&b, "Recorded from %s to %s (%s).\n",
		timestamp(outline.Start), timestamp(outline.End), printable.Duration(outline.End.Sub(outline.Start)))
	var pids []int
	for _, exit := range outline.Exits {
		how := "exited"
		if exit.IsExec {
			how = "started another program"
		}
		fmt.Fprintf(&b, "Process %d %s at %s.\n", exit.PID, how, timestamp(exit.Time))
		if !slices.Contains(pids, exit.PID) {
			pids = append(pids, exit.PID)
		}
	}
	for _, pid := range pids {
		if n := atExit[pid]; n > 0 {
			fmt.Fprintf(&b, "%s of process %d went on until then.\n", printable.Count(n, "pin"), pid)
		}
	}

	findings := slices.Clone(outline.Findings)
	slices.SortStableFunc(findings, func(a, b jfr.Finding) int { return a.Severity.Compare(b.Severity) })
	for _, f := range findings {
		f.Message += fmt.Sprintf(" [pid %d, at %s]", f.PID, timestamp(f.Time))
		b.WriteString(f.Text(opts))
	}
	return b.String()
}

func timestamp(t time.Time) string { return t.Format(time.DateOnly + "T15:04:05.000Z") }
