package diagnose

import (
	"fmt"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/render/printable"
	"github.com/vtdiag/vtdiag/internal/render/tasktext"
)

// threadLimit reports that the process is near the limit on its threads, at which it crashes.
var threadLimit = rule{kind: dump.ThreadLimit, find: findThreadLimit}

// These are percentages of the limit.
const (
	limitWarningPercent  = 80
	limitCriticalPercent = 95
)

// limitSettings says how each limit is raised.
var limitSettings = map[events.LimitSource]string{
	events.GoLimit:     "debug.SetMaxThreads",
	events.CgroupLimit: "pids.max (systemd's TasksMax, Docker's --pids-limit)",
	events.UserLimit:   "ulimit -u",
}

func findThreadLimit(p *pass) []dump.Finding {
	limit := p.Summary.Limit
	if limit.Source == events.KernelLimit {
		return []dump.Finding{refusedThread(p)}
	}
	if limit.Max == 0 || limit.Used*100 < limit.Max*limitWarningPercent {
		return nil
	}
	severity := dump.Warning
	if limit.Used*100 >= limit.Max*limitCriticalPercent {
		severity = dump.Critical
	}
	remedy := "Find what starts the threads"
	switch {
	case p.Summary.Threads > 0 && p.Summary.Threads*2 < limit.Used:
		remedy = "Most belong to other processes under the same limit: find which with ps -eo nlwp,user,pid,comm"
	case len(pinnedIn(p.Dump))*2 >= limit.Used:
		remedy = "End or bound the pins below"
	case p.Summary.Carriers[events.Idle]*2 >= limit.Used:
		remedy = "Most are idle, left by an earlier burst of pins: bound such bursts"
	}
	return []dump.Finding{{
		Severity: severity,
		Message: fmt.Sprintf("%s of the %s threads that %s allows are in use; past it the process crashes.",
			printable.Number(limit.Used), printable.Number(limit.Max), tasktext.Limit(limit.Source)),
		Remedy: fmt.Sprintf("%s. Raising %s buys time.", remedy, limitSettings[limit.Source]),
	}}
}

// refusedThread returns the finding for a crash in which the kernel refused a thread, and did not say why.
func refusedThread(p *pass) dump.Finding {
	used := p.Summary.Limit.Used
	after := ""
	if used > 0 {
		after = " after " + printable.Number(used)
	}
	remedy := "Find what starts the threads, here or in other processes under the same limit"
	if pinned := len(pinnedIn(p.Dump)); pinned > 0 && pinned*2 >= used {
		remedy = "End or bound the pins, each of which takes a thread"
	}
	return dump.Finding{
		Severity: dump.Critical,
		Message:  "The kernel refused a thread" + after + ", and the process crashed.",
		Remedy: fmt.Sprintf("%s. The limit is usually %s or %s; raising it buys time.",
			remedy, limitSettings[events.CgroupLimit], limitSettings[events.UserLimit]),
	}
}
