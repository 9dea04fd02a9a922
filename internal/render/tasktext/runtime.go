package tasktext

import (
	"cmp"
	"strings"

	"github.com/vtdiag/vtdiag/events"
)

// Runtime returns "Java 25.0.2" or "go1.26.8" for a runtime, named as in JSON, and its
// version, which may be empty. It is not yet escaped.
func Runtime(runtime, version string) string {
	switch runtime {
	case "go":
		return cmp.Or(version, "Go") // Go's versions carry its name.
	case "jvm":
		runtime = "Java"
	}
	return strings.TrimSpace(runtime + " " + version)
}

var limitNames = map[events.LimitSource]string{
	events.GoLimit:     "Go's limit",
	events.CgroupLimit: "the cgroup's limit",
	events.UserLimit:   "RLIMIT_NPROC",
}

// Limit returns the name of a limit on threads, for use in a sentence.
func Limit(source events.LimitSource) string { return limitNames[source] }

var threadStates = map[events.CarrierState]string{
	events.Running:  "running",
	events.Idle:     "idle",
	events.Runtime:  "runtime",
	events.Foreign:  "started by C",
	events.Platform: "platform",
}

// ThreadState returns the words that follow a count of threads in one state. They are not yet escaped.
func ThreadState(state events.CarrierState) string {
	return cmp.Or(threadStates[state], "pinned ("+string(state)+")")
}
