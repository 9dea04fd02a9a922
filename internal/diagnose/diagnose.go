// Package diagnose finds what is wrong with a program, from the facts that a reader has given.
// Dumps of live processes, watches and files all get their findings here.
//
// Each kind of finding is one [rule], in a file with the kind's name. To add one, write
// that file and list the rule in [rules]. A rule reads no process, so it is tested on
// the files in testdata.
//
// The rules about locks and pools share one wait-for graph. queues.go reads it from a dump, causes.go
// finds its cycles and the ends of its chains, incidents.go folds those that are alike, and explain.go words them.
package diagnose

import (
	"slices"

	"github.com/vtdiag/vtdiag/dump"
)

// rules lists every rule. Findings of equal severity are reported in this order.
var rules = []rule{
	stopped,
	deadlock,
	carrierStarvation,
	limiterDeadlock,
	stuckLock,
	slowPeer,
	poolExhausted,
	cpuStarvation,
	taskLeak,
	taskGrowth,
	gcPause,
	threadLimit,
	pinPressure,
	processorHeld,
	pinHotspot,
	cgoPileup,
	foreignThreads,
	threadGrowth,
	longPin,
}

// A rule looks for one kind of finding.
type rule struct {
	kind dump.FindingKind
	// find returns the findings, with all but their kind filled in. It must not change the pass.
	find func(*pass) []dump.Finding
}

// A pass is what the rules are given: a snapshot, and what is known of the time before it.
type pass struct {
	*dump.Dump
	// history is empty unless the program is being watched.
	history *History
	// census is nil unless the snapshot lists every task.
	census *census
	// pinSites has the snapshot's pinned tasks by site, the site with the most first.
	pinSites []pinnedTasks
	// incidents has the causes of the waits that make no progress.
	incidents []*incident
}

// Snapshot sets the findings of a single look at a program, the most severe first.
//
// Findings that d has already are kept. A saved dump may have some that only a watch could know.
func Snapshot(d *dump.Dump) { new(History).Diagnose(d) }

// Diagnose is like [Snapshot] for the newest of a series of snapshots. It also finds what takes time to show.
func (h *History) Diagnose(d *dump.Dump) {
	p := &pass{
		Dump: d, history: h, census: newCensus(d), pinSites: pinnedIn(d).bySite(), incidents: findIncidents(stuckQueues(d)),
	}
	h.record(p)
	var found []dump.Finding
	for _, rule := range rules {
		for _, finding := range rule.find(p) {
			finding.Kind = rule.kind
			if slices.Contains(finding.Culprits, 0) { // The tasks of a profile have no ids.
				finding.Culprits = nil
			}
			found = append(found, finding)
		}
	}
	d.Findings = merge(d.Findings, found)
	slices.SortStableFunc(d.Findings, func(a, b dump.Finding) int { return a.Severity.Compare(b.Severity) })
	h.findings = slices.Clone(d.Findings)
}

// Withdraw removes d's findings at some sites, whose tasks have changed, so that [Snapshot] makes them anew.
// It keeps those that take a watch to find.
func Withdraw(d *dump.Dump, sites map[string]bool) {
	d.Findings = slices.DeleteFunc(d.Findings, func(f dump.Finding) bool {
		if len(f.Objects) > 0 && len(d.Unmounted) > 0 {
			return len(sites) > 0 // It names the sites of its waiters too.
		}
		takesWatch := f.Kind == dump.ThreadGrowth || f.Kind == dump.TaskGrowth || f.Kind == dump.PinPressure
		return f.Site != "" && sites[f.Site] && !takesWatch
	})
}

// merge adds what the rules have found to what a dump was saved with. The result is never nil.
//
// Where both have a finding of one kind at one site, the saved words stand, since the file
// may be cut off. If the words are the same, the new finding adds what an older vtdiag left out.
func merge(saved, found []dump.Finding) []dump.Finding {
	merged := append([]dump.Finding{}, saved...)
	for _, finding := range found {
		sameSite := func(f dump.Finding) bool { return f.Kind == finding.Kind && f.Site == finding.Site }
		sameWords := func(f dump.Finding) bool { return sameSite(f) && f.Message == finding.Message }
		if i := slices.IndexFunc(saved, sameWords); i >= 0 {
			merged[i] = finding
		} else if !slices.ContainsFunc(saved, sameSite) {
			merged = append(merged, finding)
		}
	}
	return merged
}
