package dump

import (
	"cmp"
	"slices"
)

// A Finding is something wrong with a process. A healthy one has none above [Info].
type Finding struct {
	Kind     FindingKind `json:"kind"`
	Severity Severity    `json:"severity"`
	Message  string      `json:"message"`
	// Details are the lines that go under the message, such as who holds what.
	Details []string `json:"details,omitempty"`
	Remedy  string   `json:"remedy"`
	// Site is the function to blame, if there is one.
	Site string `json:"site,omitempty"`
	// Culprits are the ids of the tasks at the root, if any were found.
	Culprits []uint64 `json:"culprits,omitempty"`
	// Affected counts the other tasks that wait because of it.
	Affected int `json:"affected,omitempty"`
	// Objects are the things that it is about, each as in [Wait.Object].
	Objects []string `json:"objects,omitempty"`
}

// A Severity says how urgent a finding is.
type Severity string

// The severities. A healthy process raises nothing above Info.
const (
	Critical Severity = "critical" // work has stopped, or a crash is near
	Warning  Severity = "warning"  // it is getting worse, or tasks are held up
	Info     Severity = "info"     // it is worth knowing, and may be intended
)

// Compare orders severities with the most severe first, as [slices.SortFunc] needs.
// One that this version does not know comes last.
func (s Severity) Compare(other Severity) int {
	ascending := []Severity{Info, Warning, Critical}
	return cmp.Compare(slices.Index(ascending, other), slices.Index(ascending, s))
}

// A FindingKind names a class of findings.
type FindingKind string

// The kinds of finding.
const (
	PinHotspot        FindingKind = "pin-hotspot"
	CgoPileup         FindingKind = "cgo-pileup"
	ProcessorHeld     FindingKind = "processor-held"
	ThreadLimit       FindingKind = "thread-limit"
	ForeignThreads    FindingKind = "foreign-threads"
	LimiterDeadlock   FindingKind = "limiter-deadlock"
	CarrierStarvation FindingKind = "carrier-starvation"
	PinPressure       FindingKind = "pin-pressure"
	GCPause           FindingKind = "gc-pause"
	Deadlock          FindingKind = "deadlock"
	StuckLock         FindingKind = "stuck-lock"
	PoolExhausted     FindingKind = "pool-exhausted"
	SlowPeer          FindingKind = "slow-peer"
	CPUStarvation     FindingKind = "cpu-starvation"
	ProcessStopped    FindingKind = "process-stopped"
	TaskLeak          FindingKind = "task-leak"
	// Only a watch finds these, or a [Series].
	TaskGrowth   FindingKind = "task-growth"
	ThreadGrowth FindingKind = "thread-growth"
	LongPin      FindingKind = "long-pin"
)
