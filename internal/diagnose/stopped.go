package diagnose

import (
	"fmt"

	"github.com/vtdiag/vtdiag/dump"
)

// stopped reports a process that a signal or a debugger keeps from running.
var stopped = rule{kind: dump.ProcessStopped, find: findStop}

func findStop(p *pass) []dump.Finding {
	if !p.Stopped || p.Pause != nil { // The finding about a pause says so itself.
		return nil
	}
	return []dump.Finding{{
		Severity: dump.Critical,
		Message:  "A signal or a debugger has stopped the process, so no task runs.",
		Remedy:   resumeRemedy(p.Process.PID),
	}}
}

func resumeRemedy(pid int) string {
	return fmt.Sprintf("Let it go on, with kill -CONT %d or from its debugger, and look again.", pid)
}
