package diagnose

import (
	"fmt"
	"strings"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/render/printable"
)

// gcPause reports that a JVM stays inside a garbage collector's pause.
var gcPause = rule{kind: dump.GCPause, find: findPause}

// maxThreadNames bounds the kinds of thread that the finding lists.
const maxThreadNames = 8

func findPause(p *pass) []dump.Finding {
	if p.Pause == nil {
		return nil
	}
	message := "The JVM has been inside a garbage collector's pause, or in one after another, for at least " +
		printable.Duration(p.Pause.Age) + ", so no task runs and none could be read."
	remedy := "If collector threads are running, the heap is probably nearly full: " +
		"find what fills it, or raise -Xmx. " +
		"If they are not, look for swapping, a CPU quota, or a blocked write to the GC log."
	if p.Pause.Stopped {
		message = "The JVM was stopped inside a garbage collector's pause, so no task runs and none could be read."
		remedy = resumeRemedy(p.Process.PID)
	}
	if len(p.Pause.Threads) > 0 {
		message += " The kernel shows its threads as " + listThreads(p.Pause.Threads) + "."
	}
	return []dump.Finding{{Severity: dump.Critical, Message: message, Remedy: remedy}}
}

// listThreads returns, for example, `2 "GC Thread" running, 1 "main" sleeping, and 9 more`.
func listThreads(threads []dump.ThreadCount) string {
	var items []string
	others := 0
	for i, t := range threads {
		if i < maxThreadNames {
			items = append(items, fmt.Sprintf("%s %q %s", printable.Number(t.Count), t.Name, t.State))
		} else {
			others += t.Count
		}
	}
	if others > 0 {
		items = append(items, "and "+printable.Number(others)+" more")
	}
	return strings.Join(items, ", ")
}
