//go:build linux

package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// This file compares the stacks that are read from a JVM with the JVM's own.

// zooOptions are those that Zoo.java asks for.
var zooOptions = []string{
	"-XX:TieredStopAtLevel=4", "-Xmx128m", "-XX:MaxJavaStackTraceDepth=10000", "-XX:CompileCommand=quiet",
	"-XX:CompileCommand=BackgroundCompilation,Zoo*::*,false", "-XX:CompileCommand=dontinline,Zoo*::call*",
	// The JVM would else compile later, and at another tier, while its compilers are busy.
	"-XX:Tier3DelayOn=100000", "-XX:Tier3LoadFeedback=100000", "-XX:Tier4LoadFeedback=100000",
}

// zooTasks is how many tasks Zoo.java has.
const zooTasks = 148

// A jvmMode is a way to run a JVM that changes how its memory looks.
type jvmMode struct {
	name, options string
	// The JDKs from first to last have the mode. Zero is no bound.
	first, last int
}

const (
	g1         = "-XX:+UseG1GC"
	zgc        = "-XX:+UseZGC"
	shenandoah = "-XX:+UseShenandoahGC"
	compact    = " -XX:+UseCompactObjectHeaders"
	untracked  = "-Djdk.trackAllThreads=false"
)

var jvmModes = []jvmMode{
	{name: "serial-unshared", options: "-XX:+UseSerialGC -Xshare:off"},
	{name: "parallel", options: "-XX:+UseParallelGC"},
	{name: "shenandoah", options: shenandoah},
	{name: "shenandoah-generational", options: shenandoah + " -XX:ShenandoahGCMode=generational", first: 25},
	{name: "shenandoah-no-counters", options: shenandoah + " -XX:-UsePerfData", first: 25},
	{name: "zgc", options: zgc},
	{name: "zgc-generational", options: zgc + " -XX:+ZGenerational", last: 22},
	{name: "zgc-no-counters", options: zgc + " -XX:-UsePerfData"},
	{name: "wide-oops", options: g1 + " -XX:-UseCompressedOops"},
	{name: "wide-classes", options: g1 + " -XX:-UseCompressedClassPointers", last: 24},
	{name: "shifted-oops", options: g1 + " -XX:HeapBaseMinAddress=64g -XX:-UsePerfData"},
	{name: "compact-headers", options: g1 + compact, first: 25},
	{name: "compact-headers-zgc", options: zgc + compact, first: 25},
	{name: "interpreter", options: g1 + " -Xint"},
	{name: "monitors-only", options: g1 + " -XX:+UnlockExperimentalVMOptions -XX:LockingMode=0", last: 25},
	{name: "legacy-locking", options: g1 + " -XX:LockingMode=1", first: 23, last: 25},
	{name: "lightweight-locking", options: g1 + " -XX:+UnlockExperimentalVMOptions -XX:LockingMode=2", last: 22},
	{name: "untracked", options: g1 + " " + untracked},
}

func TestJavaStacksEqualTheJDKs(t *testing.T) {
	forAllJDKs(t, func(t *testing.T, jdk testtarget.JDK) { compareZoo(t, jdk, g1) })
}

func TestJavaStacksEqualTheJDKsInEachMode(t *testing.T) {
	forEachJDK(t, func(t *testing.T, jdk testtarget.JDK) {
		for _, mode := range jvmModes {
			if jdk.Release < mode.first || (mode.last != 0 && jdk.Release > mode.last) {
				continue
			}
			t.Run(mode.name, func(t *testing.T) {
				t.Parallel()
				compareZoo(t, jdk, mode.options)
			})
		}
	})
}

// compareZoo takes each dump before the JVM writes its own, since that repairs the
// pointers which a concurrent collector has left stale.
func compareZoo(t *testing.T, jdk testtarget.JDK, options string) {
	dir := t.TempDir()
	p := jdk.Start(t, slices.Concat(zooOptions, []string{"-XX:-UseSerialGC"}, strings.Fields(options)), "zoo", dir)
	for _, moment := range []string{"as set up", "after collections"} {
		p.Settle(t, 0)
		d := dumpJSON(t, p, "-all")
		p.Step(t)
		threads := testtarget.ReadJavaThreads(t, dir)
		if strings.Contains(options, untracked) {
			// Only the tasks in containers are listed, and vtdiag adds those that are mounted.
			wantPhrases(t, "the notes", strings.Join(d.Notes, "\n"), "trackAllThreads")
			d.Tasks = slices.DeleteFunc(d.Tasks, func(task dump.Task) bool { return task.Mounted })
		} else {
			wantEqual(t, "the JDK's tasks", len(threads), zooTasks)
			wantEqual(t, "summary.tasks", d.Summary.Tasks, zooTasks)
			wantZooPlaces(t, jdk, d, options)
		}
		wantAsTheJDKSays(t, jdk, d, threads)
		wantMonitorsAsNamed(t, d)
		if t.Failed() {
			t.Fatalf("that was %s, with %s", moment, options)
		}
	}
}

// wantZooPlaces checks which tasks are mounted, as their names say.
func wantZooPlaces(t *testing.T, jdk testtarget.JDK, d *dump.Dump, options string) {
	t.Helper()
	mounted := `mounted|return barrier|upcall|initializing`
	if jdk.MonitorsPin() || strings.Contains(options, "LockingMode=1") {
		mounted += `|monitors|owner|blocked|waiting`
	}
	isMounted := regexp.MustCompile(mounted).MatchString
	for _, task := range virtualThreads(d) {
		wantEqual(t, fmt.Sprintf("whether %q is pinned", task.Name), task.Pin != nil, isMounted(task.Name))
	}
}

var holdsInName = regexp.MustCompile(`Holds(\d)$`)

// wantMonitorsAsNamed checks the frames of the zoo whose names say how many monitors they hold.
func wantMonitorsAsNamed(t *testing.T, d *dump.Dump) {
	t.Helper()
	for task := range d.All() {
		for _, frame := range task.Stack {
			if m := holdsInName.FindStringSubmatch(frame.Function); m != nil {
				wantEqual(t, fmt.Sprintf("monitors of %q in %s", task.Name, frame), strconv.Itoa(frame.Monitors), m[1])
			}
		}
	}
}

// A javaFrame is what both vtdiag and the JDK say of a frame.
type javaFrame struct {
	testtarget.Frame
	Monitors int
}

func wantAsTheJDKSays(t *testing.T, jdk testtarget.JDK, d *dump.Dump, threads []testtarget.JavaThread) {
	t.Helper()
	tasks, scopeOwners := map[uint64]dump.Task{}, map[uint64]uint64{}
	for _, task := range virtualThreads(d) {
		tasks[task.ID] = task
		for _, scope := range task.Scopes {
			if scope.Group {
				scopeOwners[scope.ID] = task.ID
			}
		}
	}
	if len(threads) == 0 || len(tasks) != len(threads) {
		t.Errorf("%d tasks are listed, and the JDK has %d", len(tasks), len(threads))
	}

	for _, thread := range threads {
		what := fmt.Sprintf("task %d %q", thread.ID, thread.Name)
		task, found := tasks[thread.ID]
		if !found {
			t.Errorf("%s is missing", what)
			continue
		}
		wantEqual(t, "the name of "+what, task.Name, thread.Name)
		if task.Mounted {
			thread.State = "pinned" // A mounted task is either that or running, and these are at rest.
		}
		wantEqual(t, "the state of "+what, task.State, thread.State)
		wantEqual(t, "whether "+what+" is in a container", task.Container != "", thread.Container != "")
		var owner uint64
		if len(task.Scopes) > 0 {
			owner = scopeOwners[task.Scopes[len(task.Scopes)-1].Parent]
		}
		// An owner that the JVM does not track has no entry in either dump, and so nowhere to show its scope.
		wantEqual(t, "the owner of "+what, owner, tasks[thread.Owner].ID)

		var want []javaFrame
		for i, frame := range thread.Stack {
			want = append(want, javaFrame{frame, thread.Monitors[i]})
		}
		wantEqual(t, "the stack of "+what, asTheJDKShows(jdk, task), want)
	}
}

// asTheJDKShows takes from a stack what the JDK's dump lacks. Before JDK 25 that is the monitors.
func asTheJDKShows(jdk testtarget.JDK, task dump.Task) (frames []javaFrame) {
	for _, f := range task.Stack {
		frame := javaFrame{testtarget.Frame{Function: f.Function, File: f.File, Line: f.Line}, f.Monitors}
		if frame.File == "" {
			frame.File = "Unknown Source"
		}
		if jdk.Release < 25 {
			frame.Monitors = 0
		}
		frames = append(frames, frame)
	}
	return frames
}

// Without this, a change in the JVM's policy could leave the zoo with only interpreted frames.
func TestTheZooHasCodeOfEachTier(t *testing.T) {
	forEachJDK(t, func(t *testing.T, jdk testtarget.JDK) {
		code := compiledCode(t, jdk, jdk.Start(t, zooOptions, "zoo", t.TempDir()))
		for entry, want := range map[string]bool{
			" Zoo.callCold(":             false,
			" 3 0 Zoo.callWarm(":         true,
			" 4 0 Zoo.callWarm(":         false,
			" 4 0 Zoo.callHot(":          true,
			" 4 0 Zoo$Vault.callHolds1(": true,
			" 4 0 Zoo.callDraw(":         false, // It has been deoptimized.
		} {
			wantEqual(t, "whether the compiled code has"+entry, strings.Contains(code, entry), want)
		}
	})
}

// compiledCode returns a line "ID TIER STATE METHOD" for each compiled method. State 0 is in use.
func compiledCode(t *testing.T, jdk testtarget.JDK, p *testtarget.Process) string {
	t.Helper()
	return run(t, command(t, jdk.Tool("jcmd"), pid(p), "Compiler.codelist")).output(t)
}

func TestAWatchGivesNoStaleFrameOfUnloadedOrRedefinedCode(t *testing.T) {
	forEachJDK(t, func(t *testing.T, jdk testtarget.JDK) {
		agent := testtarget.Jar(t, "agent.jar", []string{"Premain-Class: Reload", "Can-Redefine-Classes: true"})
		options := []string{
			"-javaagent:" + agent,
			"-XX:CompileCommand=quiet", "-XX:CompileCommand=BackgroundCompilation,*::render*,false",
		}
		seen := map[string]bool{}
		for _, e := range watchStep(t, jdk.Start(t, options, "reload")) {
			if e.Reason != events.Native {
				continue
			}
			i := slices.IndexFunc(e.Stack, func(f events.Frame) bool { return strings.Contains(f.Function, ".render") })
			if i < 0 {
				t.Fatalf("no frame of render in %+v", e)
			}
			got := testtarget.Frame{Function: e.Stack[i].Function, File: e.Stack[i].File, Line: e.Stack[i].Line}
			wantEqual(t, "the frame", got, testtarget.JavaFrame(t, e.Task.Name))
			seen[e.Task.Name] = true
		}
		// A busy machine may hide a few pins, and a stale frame would show in any of the others.
		if len(seen) < 15 {
			t.Errorf("pins were seen at %d of 23 places: %v", len(seen), seen)
		}
	})
}
