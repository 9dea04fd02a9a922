//go:build linux

package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// A subject is a way to run the target: a build, and how it is launched.
type subject struct {
	start func(t *testing.T, scenario string) *testtarget.Process
	noCgo bool
}

// sleepInC returns the key of the pins in that function, which makes a system
// call where there is no C.
func (s subject) sleepInC() string {
	if s.noCgo {
		return "syscall sleepInC"
	}
	return "cgo sleepInC"
}

// wantRightAnswers checks the scenarios that every subject must get right.
func (s subject) wantRightAnswers(t *testing.T) {
	t.Run("mixed", s.mixed)
	t.Run("semaphore", s.semaphore)
	t.Run("children", s.children)
	t.Run("residue", s.residue)
	if !s.noCgo {
		t.Run("foreign", s.foreign)
	}
}

func (s subject) dump(t *testing.T, scenario string) (*testtarget.Process, *dump.Dump) {
	t.Helper()
	p := s.start(t, scenario)
	p.Settle(t, 0)
	d := dumpJSON(t, p)
	wantEqual(t, "summary.threads", d.Summary.Threads, len(p.ThreadStates(t)))
	wantEqual(t, "summary.mounted", d.Summary.Mounted, d.Summary.Pinned)
	return p, d
}

func (s subject) mixedPins() pins {
	return pins{s.sleepInC(): 3, "syscall readEmptyPipe": 2, "locked sleepLocked": 1}
}

func (s subject) mixed(t *testing.T) {
	p := s.start(t, "mixed-steady")
	p.Settle(t, 1)
	measureCPUWait := testtarget.MeasureCPUWait(t, p.PID)
	d := dumpJSON(t, p)
	wantPins(t, d, s.mixedPins())
	wantFindings(t, d)
	if len(d.Tasks) != 7 {
		t.Fatalf("%d tasks are listed, want 7: %+v", len(d.Tasks), d.Tasks)
	}
	if d.Summary.Tasks < 1027 {
		t.Errorf("summary.tasks = %d, want at least 1027", d.Summary.Tasks)
	}
	for _, task := range tasksIn(t, d, "sleepInC", 3) {
		wantEqual(t, "labels", task.Labels, map[string]string{"tenant": "acme"})
	}
	for _, task := range tasksIn(t, d, "readEmptyPipe", 2) {
		wantEqual(t, "creator", ownName(task.CreatedBy), "spawn")
		wantPhrases(t, "blocked_on", blockerOf(t, task), "read", "pipe:[")
	}
	wantEqual(t, "running carriers", d.Summary.Carriers[events.Running], 1)
	wantEqual(t, "locked carriers", d.Summary.Carriers[events.CarrierState(events.Locked)], 1)
	running := d.Tasks[slices.IndexFunc(d.Tasks, func(task dump.Task) bool { return task.Pin == nil })]
	wantEqual(t, "the state of the task that is not pinned", running.State, "running")
	wantSampledIn(t, running, "spin", measureCPUWait())
}

// wantSampledIn checks the stack of a task that computes. It can be sampled only while it has
// a CPU, so after a wait for one a note may stand in for the stack.
func wantSampledIn(t *testing.T, task dump.Task, function string, cpuWait time.Duration) {
	t.Helper()
	isExcused := task.StackNote != "" && (!maySampleRunningTasks(t) || cpuWait > 10*time.Millisecond)
	if !calls(task, function) && !isExcused {
		t.Errorf("want a task in %s, after %v of waits for a CPU: %+v", function, cpuWait, task)
	}
}

func (s subject) semaphore(t *testing.T) {
	_, d := s.dump(t, "semaphore")
	wantPins(t, d, pins{s.sleepInC(): 4})
	wantFindings(t, d)
}

func (s subject) children(t *testing.T) {
	p, d := s.dump(t, "children")
	wantPins(t, d, pins{"syscall waitForChild": 10})
	wantFindings(t, d, dump.PinHotspot)
	for _, child := range p.Ready {
		if !slices.ContainsFunc(d.Tasks, func(task dump.Task) bool { return hasNumber(blockerOf(t, task), child) }) {
			t.Errorf("no task is blocked on child %s; the first is on %q", child, blockerOf(t, d.Tasks[0]))
		}
	}
}

func (s subject) residue(t *testing.T) {
	_, d := s.dump(t, "residue")
	wantPins(t, d, pins{})
	wantFindings(t, d)
	if d.Summary.Carriers[events.Idle] < 200 {
		t.Errorf("summary.carriers = %v, want at least 200 idle", d.Summary.Carriers)
	}
}

func (s subject) foreign(t *testing.T) {
	_, d := s.dump(t, "foreign")
	wantPins(t, d, pins{})
	wantFindings(t, d, dump.ForeignThreads)
	wantEqual(t, "foreign threads", d.Summary.Carriers[events.Foreign], 30)
}

// hasNumber reports whether text has number, and not just as part of a longer one.
func hasNumber(text, number string) bool {
	return slices.Contains(strings.FieldsFunc(text, func(r rune) bool { return r < '0' || r > '9' }), number)
}
