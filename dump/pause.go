package dump

import (
	"fmt"
	"strings"

	"github.com/vtdiag/vtdiag/internal/render/printable"
)

// pauseThreads bounds the kinds of thread that the finding lists.
const pauseThreads = 8

func (d *Dump) findPause() {
	pause := d.Pause
	if pause == nil {
		return
	}
	message := fmt.Sprintf("The JVM has been inside a garbage collector's pause, or in one after another, for at least %s, "+
		"so no task runs and none could be read.", printable.Duration(pause.Age))
	remedy := "If collector threads are running, the heap is probably nearly full: find what fills it, or raise -Xmx. " +
		"If they are not, look for swapping, a CPU quota, or a blocked write to the GC log."
	if pause.Stopped {
		message = "The JVM was stopped inside a garbage collector's pause, so no task runs and none could be read."
		remedy = fmt.Sprintf("Let it go on, with kill -CONT %d or from its debugger, and look again.", d.Process.PID)
	}

	var threads []string
	for _, t := range pause.Threads[:min(len(pause.Threads), pauseThreads)] {
		threads = append(threads, fmt.Sprintf("%s %q %s", printable.Number(t.Count), t.Name, t.State))
	}
	others := 0
	for _, t := range pause.Threads[len(threads):] {
		others += t.Count
	}
	if others > 0 {
		threads = append(threads, "and "+printable.Number(others)+" more")
	}
	if len(threads) > 0 {
		message += " The kernel shows its threads as " + strings.Join(threads, ", ") + "."
	}
	d.report(GCPause, message, remedy)
}
