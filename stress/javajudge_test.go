//go:build stress && linux

package stress

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
)

const (
	churnSource = "testdata/Churn.java"
	// churnHops is HOPS in that file.
	churnHops = 6
)

// forthLeaves are the methods in which the way forth ends, by the task's id modulo their number.
var forthLeaves = []string{"giveWay", "parkBriefly", "holdMonitor", "contend", "callC", "compute", "forkTwo"}

// A javaJudge knows the right stacks of Churn.java. A sleeper's stack must be the
// one that the JVM gave. Any other must pass three checks:
//
//  1. It is whole: it begins where every virtual thread does, and if the task is
//     unmounted it ends in a wait.
//  2. Each of the program's frames stands in its own method, on a line that calls the next
//     frame, and holds the monitors that it should.
//  3. It follows one of the two routes that the task's id determines.
//
// The frames of the JDK between those of the program are checked only in the sleepers.
type javaJudge struct {
	source   []string // the lines of Churn.java
	methods  []string // the method that each of those is in
	sleepers map[uint64]events.Stack
	// lasting has the ids of the tasks that live throughout: the sleepers and the residents.
	lasting []uint64
}

// newJavaJudge reads the source, and the file in which the JVM has listed its sleepers' frames.
// residents has ids between commas.
func newJavaJudge(t *testing.T, sleepersFile, residents string) *javaJudge {
	t.Helper()
	source, err := os.ReadFile(churnSource)
	check(t, err)
	j := &javaJudge{source: strings.Split(string(source), "\n"), sleepers: map[uint64]events.Stack{}}
	declaration := regexp.MustCompile(`^ +(?:public|static) [\w<> ]+ (\w+)\(.*\{$`)
	method := ""
	for _, line := range j.source {
		if match := declaration.FindStringSubmatch(line); match != nil {
			method = match[1]
		}
		j.methods = append(j.methods, method)
	}

	frames, err := os.ReadFile(sleepersFile)
	check(t, err)
	for line := range strings.Lines(string(frames)) {
		var id uint64
		var f events.Frame
		_, err := fmt.Sscan(line, &id, &f.Function, &f.File, &f.Line)
		check(t, err)
		j.sleepers[id] = append(j.sleepers[id], f)
	}
	if len(j.sleepers) == 0 {
		t.Fatal("the JVM has no sleepers")
	}

	j.lasting = slices.Collect(maps.Keys(j.sleepers))
	for text := range strings.SplitSeq(residents, ",") {
		id, err := strconv.ParseUint(text, 10, 64)
		check(t, err)
		j.lasting = append(j.lasting, id)
	}
	return j
}

// fault says what is wrong with a task, or returns "".
func (j *javaJudge) fault(task dump.Task) string {
	// The tasks of a scope have no name.
	if task.Name != "" && task.Name != fmt.Sprint("task-", task.ID) {
		return "it has another task's name"
	}
	if len(task.Stack) == 0 {
		if task.StackNote == "" && !j.mayBeNew(task) {
			return "it has no stack, and no note says why"
		}
		return ""
	}
	if want, ok := j.sleepers[task.ID]; ok {
		if task.Name == "" || !slices.EqualFunc(task.Stack, want, isSamePlace) {
			return fmt.Sprint("the JVM gives it a name, and the stack ", want)
		}
		return ""
	}
	if fault := endsFault(task); fault != "" {
		return fault
	}
	for i := range task.Stack {
		if fault := j.frameFault(task, i); fault != "" {
			return fault
		}
	}
	return routeFault(task)
}

func isSamePlace(a, b events.Frame) bool {
	return a.Function == b.Function && a.File == b.File && a.Line == b.Line
}

// mayBeNew reports whether a task can be one that has yet to run. The JDK's states
// do not tell that from one that has yielded, but the lasting tasks are known to have run.
func (j *javaJudge) mayBeNew(task dump.Task) bool {
	waitsToRun := !task.Mounted && (task.State == "NEW" || task.State == "RUNNABLE")
	return waitsToRun && !slices.Contains(j.lasting, task.ID)
}

func isOwn(f events.Frame) bool { return strings.HasPrefix(f.Function, "Churn") }

func methodOf(f events.Frame) string { return f.Function[strings.LastIndexByte(f.Function, '.')+1:] }

// endsFault checks the outermost frame, and the innermost of an unmounted task.
func endsFault(task dump.Task) string {
	if outermost := task.Stack[len(task.Stack)-1].Function; outermost != "java.lang.VirtualThread.run" {
		return "it begins in " + outermost
	}
	if task.Mounted || task.StackNote != "" {
		return ""
	}
	// From JDK 24 a task also unmounts where it enters a monitor, which the JDK's own code does too.
	innermost := task.Stack[0]
	entersMonitor := innermost.Function == "Churn.contend" || innermost.Function == "Churn.holdMonitor"
	if isOwn(innermost) && !entersMonitor {
		return "it cannot unmount in " + innermost.Function
	}
	return ""
}

// frameFault checks frame i of a task against the source.
func (j *javaJudge) frameFault(task dump.Task, i int) string {
	f := task.Stack[i]
	if !isOwn(f) {
		if f.Kind != events.RuntimeFrame {
			return f.Function + " is neither the program's nor the JDK's"
		}
		return ""
	}
	if f.File != "Churn.java" {
		return f.Function + " is not in " + f.File
	}
	if i == 0 && f.Line == 0 && task.StackNote != "" {
		return ""
	}
	if f.Line < 1 || f.Line > len(j.source) || j.methods[f.Line-1] != methodOf(f) {
		return fmt.Sprintf("line %d is not in %s", f.Line, f.Function)
	}
	if i == 0 {
		return ""
	}
	if !holdsItsMonitors(f, task.Stack[i-1], task.StackNote != "") {
		return fmt.Sprintf("%s does not hold %d monitors", f.Function, f.Monitors)
	}
	callee := task.Stack[i-1]
	if !isCalledByTheJVM(callee) && !strings.Contains(j.source[f.Line-1], methodOf(callee)+"(") {
		return fmt.Sprintf("line %d does not call %s", f.Line, callee.Function)
	}
	return ""
}

// holdsItsMonitors reports whether a frame of the program has the right count of monitors.
// A running task's may be left out.
func holdsItsMonitors(f, callee events.Frame, running bool) bool {
	synchronizes := f.Function == "Churn.holdMonitor" || f.Function == "Churn.contend"
	if synchronizes && methodOf(callee) == "parkNanos" {
		return f.Monitors == 1 || running && f.Monitors == 0
	}
	return f.Monitors == 0
}

// isCalledByTheJVM reports whether f loads or links code, which can happen on any line.
func isCalledByTheJVM(f events.Frame) bool {
	prefixes := []string{"java.lang.invoke.", "java.lang.ClassLoader.", "jdk.internal.foreign.", "jdk.internal.misc."}
	hasPrefix := func(prefix string) bool { return strings.HasPrefix(f.Function, prefix) }
	return methodOf(f) == "<clinit>" || slices.ContainsFunc(prefixes, hasPrefix)
}

// routeFault checks that the program's frames from forth or back inwards are those of the task's id.
func routeFault(task dump.Task) string {
	var got []string
	for _, f := range slices.Backward(task.Stack) {
		if isOwn(f) && (got != nil || f.Function == "Churn.forth" || f.Function == "Churn.back") {
			got = append(got, f.Function)
		}
	}
	if got == nil {
		return "" // It is starting, ending or between two turns.
	}
	want := route(task.ID, got[0])
	if !task.Mounted && task.StackNote == "" && len(got) < len(want) {
		return "it cannot unmount before its leaf"
	}
	// A leaf may call further methods, whose lines have been checked.
	common := min(len(got), len(want))
	if !slices.Equal(got[:common], want[:common]) {
		return fmt.Sprint("its route is ", want)
	}
	return ""
}

// route returns the functions that a task calls on one of its two ways, the outermost first.
func route(id uint64, way string) []string {
	digits, first, leaf := id, "Churn.hop0", forthLeaves[id%uint64(len(forthLeaves))]
	if way == "Churn.back" {
		digits, first, leaf = ^id, "Churn.hop3", "nap"
	}
	functions := []string{way, first}
	for range churnHops {
		functions = append(functions, fmt.Sprint("Churn.hop", digits&3))
		digits >>= 2
	}
	plugin := fmt.Sprintf("Churn$Plugin%d.execute", digits&1)
	return append(functions, "Churn.arrive", plugin, "Churn$Leaf.run", "Churn."+leaf)
}
