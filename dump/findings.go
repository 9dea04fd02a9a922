package dump

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/render/printable"
	"github.com/vtdiag/vtdiag/internal/render/tasktext"
)

// A Finding is something wrong with a process. A healthy one has none.
type Finding struct {
	Kind     FindingKind `json:"kind"`
	Severity Severity    `json:"severity"`
	Message  string      `json:"message"`
	Remedy   string      `json:"remedy"`
	// Site is the function to blame, if there is one.
	Site string `json:"site,omitempty"`
	// Culprits are the ids of the tasks at the root, if any were found.
	Culprits []uint64 `json:"culprits,omitempty"`
	// Affected counts the other tasks that wait because of it.
	Affected int `json:"affected,omitempty"`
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
	ProcessorHeld     FindingKind = "processor-held"
	ThreadLimit       FindingKind = "thread-limit"
	ForeignThreads    FindingKind = "foreign-threads"
	LimiterDeadlock   FindingKind = "limiter-deadlock"
	CarrierStarvation FindingKind = "carrier-starvation"
	PinPressure       FindingKind = "pin-pressure"
	GCPause           FindingKind = "gc-pause"
	// These two take a [History].
	ThreadGrowth FindingKind = "thread-growth"
	LongPin      FindingKind = "long-pin"
)

const (
	// A few pins at one site are a design: a reader of stdin, a small pool.
	hotspotTasks     = 10
	maxSitesReported = 5
	limitPercent     = 80
	// C libraries commonly keep a small pool of threads.
	foreignThreads = 16
)

// Diagnose derives the counts of mounted and pinned tasks, and the findings,
// from the rest of d. Whoever fills in a Dump calls it last.
func (d *Dump) Diagnose() {
	d.Version = Version
	sites := d.pinsBySite()
	d.Summary.Mounted, d.Summary.Pinned = len(d.Tasks), 0
	for _, site := range sites {
		d.Summary.Pinned += len(site)
	}
	if d.Summary.Tasks > 0 {
		d.Summary.Tasks = max(d.Summary.Tasks, d.listed())
	}

	d.Findings = []Finding{}
	if d.isStarved() {
		d.FindStarvation()
	}
	d.findPause()
	d.findThreadLimit()
	d.findPressure(pressureShare)
	d.findHeldProcessors(sites)
	d.findHotspots(sites)
	d.findForeignThreads()
}

func (d *Dump) has(kind FindingKind) bool {
	return slices.ContainsFunc(d.Findings, func(f Finding) bool { return f.Kind == kind })
}

func (p *Pin) remedy() string { return cmp.Or(p.Remedy, p.Reason.Remedy()) }

func (p *Pin) place() string { return tasktext.Place(p.Site, p.Holder) }

func (d *Dump) report(kind FindingKind, message, remedy string) {
	d.Findings = append(d.Findings, Finding{Kind: kind, Message: message, Remedy: remedy})
}

// reportAt reports a finding about pins that have their reason and site in common.
func (d *Dump) reportAt(pins []*Pin, kind FindingKind, message string) {
	d.Findings = append(d.Findings, Finding{Kind: kind, Message: message, Remedy: pins[0].remedy(), Site: pins[0].Site.Function})
}

// pinsBySite groups all pins as [groupBySite] does.
func (d *Dump) pinsBySite() [][]*Pin {
	var pins []*Pin
	for _, task := range d.Tasks {
		if task.Pin != nil {
			pins = append(pins, task.Pin)
		}
	}
	return groupBySite(pins)
}

// groupBySite groups pins by their reason and the functions of their site and holder, the largest group first.
func groupBySite(pins []*Pin) [][]*Pin {
	return largestFirst(groupBy(pins, func(p *Pin) [3]string {
		return [3]string{string(p.Reason), p.Site.Function, p.Holder.Function}
	}))
}

func (d *Dump) findThreadLimit() {
	limit := d.Summary.Limit
	if limit.Max == 0 || limit.Used*100 < limit.Max*limitPercent {
		return
	}
	terms := limitTerms[limit.Source]
	first := "Find what starts the threads"
	switch carriers := d.Summary.Carriers; {
	case d.Summary.Pinned*2 >= limit.Used:
		first = "End or bound the pins below"
	case carriers[events.Idle]*2 >= limit.Used:
		first = "Most are idle, left by an earlier burst of pins: bound such bursts"
	}
	d.report(ThreadLimit,
		fmt.Sprintf("%s of the %s threads that %s allows are in use; past it the process crashes.",
			printable.Number(limit.Used), printable.Number(limit.Max), terms.name),
		fmt.Sprintf("%s. Raising %s buys time.", first, terms.setting))
}

var limitTerms = map[events.LimitSource]struct{ name, setting string }{
	events.GoLimit:     {"Go's limit", "debug.SetMaxThreads"},
	events.CgroupLimit: {"the cgroup's limit", "pids.max (systemd's TasksMax, Docker's --pids-limit)"},
	events.UserLimit:   {"RLIMIT_NPROC", "ulimit -u"},
}

func (d *Dump) findHeldProcessors(sites [][]*Pin) {
	for _, pins := range sites {
		if pins[0].Reason != events.RawSyscall {
			continue
		}
		d.reportAt(pins, ProcessorHeld,
			fmt.Sprintf("A raw system call in %s holds %d of %s%s; the next garbage collection can freeze the process.",
				pins[0].Site, len(pins), printable.Count(d.Summary.Parallelism, "processor"), blockedClause(pins)))
	}
}

func (d *Dump) findHotspots(sites [][]*Pin) {
	for _, pins := range sites[:min(len(sites), maxSitesReported)] {
		if len(pins) < hotspotTasks {
			return
		}
		d.reportAt(pins, PinHotspot,
			fmt.Sprintf("%s are pinned (%s) in %s and hold a thread each%s.",
				printable.Count(len(pins), "task"), pins[0].Reason, pins[0].place(), blockedClause(pins)))
	}
}

// blockedClause names the commonest blocker of pins.
func blockedClause(pins []*Pin) string {
	commonest := slices.MaxFunc(groupBy(pins, func(p *Pin) string { return p.BlockedOn }),
		func(a, b []*Pin) int { return cmp.Compare(len(a), len(b)) })
	switch blocker := commonest[0].BlockedOn; {
	case blocker == "":
		return ""
	case len(commonest) == len(pins):
		return ", blocked on " + blocker
	default:
		return ", blocked for example on " + blocker
	}
}

func (d *Dump) findForeignThreads() {
	foreign := d.Summary.Carriers[events.Foreign]
	if foreign < foreignThreads || foreign*2 <= d.Summary.Threads {
		return
	}
	d.report(ForeignThreads,
		fmt.Sprintf("C code started %s of the %s; no task holds them, and Go's limit does not count them.",
			printable.Number(foreign), printable.Count(d.Summary.Threads, "thread")),
		fmt.Sprintf("Check the C libraries' thread pools, and that their handles are closed; ps -T -p %d shows the threads' names.", d.Process.PID))
}
