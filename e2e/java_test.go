//go:build linux

package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// This file holds what the tests of JVMs share, and a first look at each command.

// forEachJDK runs test on the oldest JDK and on the newest.
func forEachJDK(t *testing.T, test func(*testing.T, testtarget.JDK)) {
	t.Parallel()
	onJDKs(t, testtarget.LTSJDKs(t), test)
}

// forAllJDKs also runs it on those in between.
func forAllJDKs(t *testing.T, test func(*testing.T, testtarget.JDK)) {
	t.Parallel()
	onJDKs(t, testtarget.JDKs(t), test)
}

func onJDKs(t *testing.T, jdks []testtarget.JDK, test func(*testing.T, testtarget.JDK)) {
	for _, jdk := range jdks {
		t.Run(fmt.Sprint(jdk.Release), func(t *testing.T) {
			t.Parallel()
			test(t, jdk)
		})
	}
}

// named returns the one task with that name.
func named(t *testing.T, d *dump.Dump, name string) dump.Task {
	t.Helper()
	found := slices.DeleteFunc(slices.Collect(d.All()), func(task dump.Task) bool { return task.Name != name })
	if len(found) != 1 {
		t.Fatalf("%d tasks are named %q, want one", len(found), name)
	}
	return found[0]
}

// virtualThreads returns the tasks of d without its platform threads.
func virtualThreads(d *dump.Dump) []dump.Task {
	return slices.DeleteFunc(slices.Collect(d.All()), func(task dump.Task) bool { return task.Kind != "" })
}

// pinOf returns the pin of the one task with that name.
func pinOf(t *testing.T, d *dump.Dump, name string) dump.Pin {
	t.Helper()
	task := named(t, d, name)
	if task.Pin == nil {
		t.Fatalf("not pinned: %+v", task)
	}
	return *task.Pin
}

// findingOf returns the first finding of a kind, which must be there.
func findingOf(t *testing.T, d *dump.Dump, kind dump.FindingKind) dump.Finding {
	t.Helper()
	i := slices.IndexFunc(d.Findings, func(f dump.Finding) bool { return f.Kind == kind })
	if i < 0 {
		t.Fatalf("no %s among the findings %+v; summary: %+v", kind, d.Findings, d.Summary)
	}
	return d.Findings[i]
}

func makeFIFO(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "fifo")
	check(t, syscall.Mkfifo(path, 0o600))
	return path
}

// mountedSites returns "REASON SITE" for each mounted task, in order.
func mountedSites(d *dump.Dump) (lines []string) {
	for _, task := range d.Tasks {
		if task.Pin != nil {
			lines = append(lines, string(task.Pin.Reason)+" "+task.Pin.Site.Function)
		} else if task.Mounted {
			lines = append(lines, "running "+task.Stack.Site(events.Frame{}).Function)
		}
	}
	slices.Sort(lines)
	return lines
}

// wantOnlyPressure allows the one finding that pins without a victim can raise.
func wantOnlyPressure(t *testing.T, d *dump.Dump) {
	t.Helper()
	for _, f := range d.Findings {
		if f.Kind != dump.PinPressure {
			t.Errorf("a wrong finding: %+v", f)
		}
	}
}

func TestJavaDumpNamesNativeAndSyscallPins(t *testing.T) {
	forAllJDKs(t, func(t *testing.T, jdk testtarget.JDK) {
		fifo := makeFIFO(t)
		p := jdk.Start(t, nil, "blocked", fifo)
		d := dumpJSON(t, p)
		wantEqual(t, "runtime", d.Process.Runtime, dump.JVM)
		wantEqual(t, "tasks", mountedSites(d),
			[]string{"native Target.sleepInC", "running Target.burn", "syscall Target.readFifo"})
		if d.Summary.Tasks != 3 || d.Summary.Parallelism != 4 || d.Summary.MaxCarriers < 4 {
			t.Errorf("want 3 tasks and a parallelism of 4, got %+v", d.Summary)
		}
		wantEqual(t, "the queue", d.Summary.Queued, new(int))
		wantEqual(t, "main", d.Process.Main, "Target")
		wantOnlyPressure(t, d)
		wantPhrases(t, "the text", dumpText(t, p), "blocked on openat "+fifo, "nanosleep")
		for _, task := range d.Tasks {
			name := readFile(t, fmt.Sprintf("/proc/%d/task/%d/comm", p.PID, task.Carrier.TID))
			wantPhrases(t, "the carrier's name", name, "ForkJoinPool-1")
		}

		b := inBackground(t, vtdiag(t, "pins", pid(p), "-trace-pinned=full"))
		b.await(t, "pinned (native)")
		b.await(t, "pinned (syscall)")
		wantPhrases(t, "the trace", b.interrupt(t), "2 pins at 2 sites", "> Target.sleepInC", "Target.uncheck")
	})
}

func TestMonitorsPinOnlyBeforeJDK24(t *testing.T) {
	forAllJDKs(t, func(t *testing.T, jdk testtarget.JDK) {
		var want []string
		if jdk.MonitorsPin() {
			want = []string{"monitor Target.holdMonitor", "monitor Target.holdMonitor", "monitor Target.waitOn"}
		}
		p := jdk.Start(t, nil, "monitors")
		b := inBackground(t, vtdiag(t, "pins", pid(p), "-format", "json"))
		// The step's pin is the control, for the JDKs on which nothing else is pinned.
		p.Step(t)
		want = append([]string{"class-init Pins.nap"}, want...)
		wantEqual(t, "tasks", mountedSites(dumpJSON(t, p)), want)
		b.await(t, `"name":"last"`)
		testtarget.Await(t, "the other pins", func() bool { return len(b.events(t)) >= len(want) })
		wantEqual(t, "events", len(decodeEvents(t, b.interrupt(t))), len(want))
	})
}

func jdkWithMonitorPins(t *testing.T) testtarget.JDK {
	t.Helper()
	jdk := testtarget.JDKs(t)[0]
	if !jdk.MonitorsPin() {
		testtarget.Skip(t, "it needs a JDK in which monitors pin")
	}
	return jdk
}

func TestALoneWaiterForAMonitorIsOnePinThoughItWakesEachSecond(t *testing.T) {
	t.Parallel()
	p := jdkWithMonitorPins(t).Start(t, nil, "contended")
	b := inBackground(t, vtdiag(t, "pins", pid(p)))
	b.await(t, "pinned (monitor)")
	carrier := named(t, dumpJSON(t, p), "contender").Carrier.TID
	before := timesSlept(t, carrier)
	testtarget.Await(t, "the waiter to wake twice", func() bool { return timesSlept(t, carrier) >= before+2 })
	p.Step(t)
	b.await(t, "pinned (class-init)") // This control shows that the watch has lasted.
	wantPhrases(t, "the trace", b.interrupt(t), "2 pins at 2 sites", "Target.holdMonitor")
}

// timesSlept returns how often a thread has blocked.
func timesSlept(t *testing.T, tid int) uint64 {
	t.Helper()
	thread, err := procfs.NewProc(tid)
	check(t, err)
	status, err := thread.NewStatus()
	check(t, err)
	return status.VoluntaryCtxtSwitches
}

func TestJavaDumpListsACrowdAndTheTreeOfScopes(t *testing.T) {
	forEachJDK(t, func(t *testing.T, jdk testtarget.JDK) {
		d := dumpJSON(t, jdk.Start(t, nil, "crowd", "5000"), "-all")
		wantEqual(t, "mounted", mountedSites(d), []string{"class-init Target.parkForGood"})
		wantEqual(t, "its name", d.Tasks[0].Name, "stuck")
		wantEqual(t, "tasks", len(virtualThreads(d)), 5001)
		wantPhrases(t, "the tree", dumpText(t, jdk.Start(t, nil, "scopes"), "-all"),
			"└─ request", "\n     └─ StructuredTaskScope (group)",
			"└─ virtual thread ×2", "\n              └─ virtual thread ×3")
	})
}

func TestRunAndProfileWorkOnAJVM(t *testing.T) {
	forEachJDK(t, func(t *testing.T, jdk testtarget.JDK) {
		cmd := vtdiag(t, append([]string{"run", "--"}, jdk.Argv(t, nil, "crowd", "1")...)...)
		stdin, err := cmd.StdinPipe()
		check(t, err)
		b := inBackground(t, cmd)
		b.await(t, "in Target.parkForGood")
		check(t, stdin.Close())
		wantPhrases(t, "the trace", b.wait(t), "class-init  Target.parkForGood")

		p := jdk.Start(t, nil, "blocked", makeFIFO(t))
		measureCPUWait := testtarget.MeasureCPUWait(t, p.PID)
		got, _ := takeProfile(t, p, "-duration", "2s")
		// The kernel books a wait for a CPU only when it ends, so the profile can lack a part of that time.
		waiting := measureCPUWait().Seconds() / time.Duration(got.DurationNanos).Seconds()
		for _, pattern := range []string{
			`state:\[native\].*Target.sleepInC`, `state:\[syscall\].*Target.readFifo`, `running-java|waiting-for-cpu`,
		} {
			wantNear(t, pattern, threadsIn(got, pattern), 1, 0.1+min(waiting/2, 0.4))
		}
	})
}

func newestJDK(t *testing.T) testtarget.JDK {
	t.Helper()
	jdks := testtarget.JDKs(t)
	return jdks[len(jdks)-1]
}
