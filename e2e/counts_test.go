//go:build linux

package e2e

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// This file holds a watch against the program's own record of its calls.

// roundSites has the site of each pin in a round of a scenario "rounds".
type roundSites map[events.Reason]string

var goSites = roundSites{
	events.Cgo: "main.waitInC", events.Syscall: "main.waitInKernel", events.Locked: "main.waitLocked",
}

// countedRounds is how many pins the tests of counts have at each site.
const countedRounds = 40

// pinsAt returns the events that begin the pins at a site, and those that end them.
func pinsAt(all []events.Event, site string) (begun, ended []events.Event) {
	for _, e := range all {
		if e.Kind != events.Pinned || e.Site.Function != site {
			continue
		}
		if e.Ongoing {
			begun = append(begun, e)
		} else {
			ended = append(ended, e)
		}
	}
	return begun, ended
}

// pinAsControl pins one more task in p, and waits for the report. That shows that the watch is at work.
func pinAsControl(t *testing.T, p *testtarget.Process, seen func() []events.Event) {
	t.Helper()
	before, _ := pinsAt(seen(), testtarget.ControlSite)
	p.PinControl(t)
	testtarget.Await(t, "the control's pin", func() bool {
		begun, _ := pinsAt(seen(), testtarget.ControlSite)
		return len(begun) > len(before)
	})
}

// play takes p through that many rounds of pins, and ends each once all its pins are reported.
// count returns the number of pins that have been reported at a site.
func (sites roundSites) play(t *testing.T, p *testtarget.Process, rounds int, count func(site string) int) {
	t.Helper()
	p.Step(t)
	for round := 1; round <= rounds; round++ {
		for _, site := range sites {
			testtarget.Await(t, fmt.Sprintf("pin %d in %s", round, site), func() bool { return count(site) >= round })
		}
		p.Step(t)
	}
}

// countPins returns the number of pins at a site, of which a trace has two events each, and a recording one.
func countPins(all []events.Event, site string) int {
	distinct := map[events.PinID]bool{}
	for _, e := range slices.Concat(pinsAt(all, site)) {
		distinct[e.PinID()] = true
	}
	return len(distinct)
}

// awaitEnds returns once that many pins have ended at each site.
func (sites roundSites) awaitEnds(t *testing.T, rounds int, seen func() []events.Event) {
	t.Helper()
	for _, site := range sites {
		testtarget.Await(t, "the end of the last pin in "+site, func() bool {
			_, ended := pinsAt(seen(), site)
			return len(ended) >= rounds
		})
	}
}

// wantAsRecorded checks that each pin of the rounds is reported once, soon, and at its length.
// cpuWait is how long the target and its watcher have waited for a CPU meanwhile.
func (sites roundSites) wantAsRecorded(t *testing.T, all []events.Event, record string, cpuWait time.Duration) {
	t.Helper()
	// A pin is reported by this age, and its length is off by no more than this on average.
	const reportedBy, meanError = 50 * time.Millisecond, 5 * time.Millisecond
	recorded := readCalls(t, record)
	for reason, site := range sites {
		begun, ended := pinsAt(all, site)
		if len(recorded[site]) != countedRounds || len(begun) != countedRounds || len(ended) != countedRounds {
			t.Fatalf("in %s there were %d calls, and %d pins began and %d ended; want %d of each",
				site, len(recorded[site]), len(begun), len(ended), countedRounds)
		}
		var late, misjudged time.Duration
		for i, call := range recorded[site] {
			wantEqual(t, "the reason in "+site, begun[i].Reason, reason)
			late += max(0, begun[i].Time.Sub(call.began)-reportedBy)
			misjudged += ended[i].Duration - call.took()
		}
		t.Logf("%s: %v late and %v off in all, with %v of waits for a CPU", site, late, misjudged, cpuWait)
		if late > reportedBy+cpuWait {
			t.Errorf("the pins in %s are reported too late", site)
		}
		// One wait for a CPU can shift both the end of a pin and the start of the next.
		if misjudged.Abs() > countedRounds*meanError+2*cpuWait {
			t.Errorf("the pins in %s have the wrong lengths", site)
		}
	}
}

// wantRoundsReported watches a Go scenario that has rounds.
func wantRoundsReported(t *testing.T, watch watcher, scenario string) {
	t.Helper()
	record := recordPath(t)
	p, seen := watch(t, scenario, strconv.Itoa(countedRounds), record)
	pinAsControl(t, p, seen)
	measureCPUWait := testtarget.MeasureCPUWait(t, watchingProcesses(t, p)...)
	goSites.play(t, p, countedRounds, func(site string) int { return countPins(seen(), site) })
	goSites.awaitEnds(t, countedRounds, seen)
	goSites.wantAsRecorded(t, seen(), record, measureCPUWait())
}

func TestEachOfASeriesOfPinsCountsOnce(t *testing.T) {
	t.Parallel()
	forEachWatcher(t, func(t *testing.T, watch watcher) { wantRoundsReported(t, watch, "rounds") })
}

func TestPinsAreSeenOnThreadsThatWereLongQuiet(t *testing.T) {
	t.Parallel()
	wantRoundsReported(t, fromOutside(testtarget.Options{}), "after-crowd")
}

// watchAmidControls returns the pins that a watch reports in a scenario, apart from its controls. Those
// come one after another, so the watch has been at work for as many thresholds, and to the end.
func watchAmidControls(t *testing.T, watch watcher, args ...string) []events.Event {
	t.Helper()
	const controls = 9 // Ten would be a hotspot.
	p, seen := watch(t, args...)
	setUp := time.Now()
	for range controls {
		pinAsControl(t, p, seen)
	}
	all := seen()
	p.Stop(t)

	// An agent also sees the pins that set a scenario up.
	ofSetUp := map[events.PinID]bool{}
	for _, e := range all {
		ofSetUp[e.PinID()] = !e.Ongoing && e.Began().Before(setUp)
	}
	return slices.DeleteFunc(all, func(e events.Event) bool {
		return !e.Ongoing || e.Site.Function == testtarget.ControlSite || ofSetUp[e.PinID()]
	})
}

func TestWhatIsNoPinIsNotReported(t *testing.T) {
	t.Parallel()
	forEachWatcher(t, func(t *testing.T, watch watcher) {
		for _, args := range [][]string{{"-noise", "foreign"}, {"compute"}, {"residue"}} {
			for _, e := range watchAmidControls(t, watch, args...) {
				t.Errorf("%q: %+v", args, e)
			}
		}
	})
}

// On a busy machine a short call can take long, and is then rightly a pin.
func TestShortCallsAreNoPins(t *testing.T) {
	t.Parallel()
	forEachWatcher(t, func(t *testing.T, watch watcher) {
		for _, noise := range []string{"-noise=false", "-noise=true"} {
			record := recordPath(t)
			reported := watchAmidControls(t, watch, noise, "short", record)
			recorded := readCalls(t, record)
			wantEqual(t, "functions that were called", len(recorded), 3)
			for _, e := range reported {
				isItsCall := func(c recordedCall) bool {
					return c.took() >= defaultThreshold && c.within(e.Began(), e.Time) > 0
				}
				if !slices.ContainsFunc(recorded[e.Site.Function], isItsCall) {
					t.Errorf("with %s, no long call explains %+v", noise, e)
				}
			}
		}
	})
}
