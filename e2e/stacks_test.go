//go:build linux

package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// wantAsTheRuntimeSays checks that d has each of the goroutines, unchanged.
func wantAsTheRuntimeSays(t *testing.T, d *dump.Dump, goroutines []testtarget.Goroutine) {
	t.Helper()
	for _, want := range goroutines {
		i := slices.IndexFunc(d.Tasks, func(task dump.Task) bool { return task.ID == want.ID })
		if i < 0 {
			t.Errorf("the dump lacks %+v", want)
			continue
		}
		task := d.Tasks[i]
		got := testtarget.Goroutine{ID: task.ID, State: task.State, CreatedBy: plainFrame(task.CreatedBy)}
		for depth, frame := range task.Stack {
			if elided := (testtarget.Frame{}); depth < len(want.Stack) && want.Stack[depth] == elided {
				got.Stack = append(got.Stack, elided)
			} else {
				got.Stack = append(got.Stack, plainFrame(frame))
			}
		}
		wantEqual(t, fmt.Sprint("task ", task.ID), got, want)
		wantEqual(t, fmt.Sprint("stack_note of task ", task.ID), task.StackNote, "")
	}
}

// dumpAndCompare dumps every task of a scenario at rest and compares them with
// runtime.Stack.
func dumpAndCompare(t *testing.T, opts testtarget.Options, scenario string) *dump.Dump {
	t.Helper()
	p := startBinary(t, testtarget.Build(t, opts), scenario)
	d := dumpJSON(t, p, "-all")
	truth := p.Goroutines(t)
	wantEqual(t, "listed tasks", len(d.Tasks), len(truth))
	wantEqual(t, "summary.tasks", d.Summary.Tasks, len(truth))
	wantAsTheRuntimeSays(t, d, truth[1:]) // The main goroutine has moved, in order to answer.
	return d
}

func TestStacksEqualTheRuntimes(t *testing.T) {
	t.Parallel()
	forEachBuild(t, func(t *testing.T, opts testtarget.Options) {
		d := dumpAndCompare(t, opts, "stacks")

		wantEqual(t, "labels", tasksIn(t, d, "parkWithLabels", 1)[0].Labels,
			map[string]string{"tenant": "acme", "route": "/pay"})
		many := map[string]string{}
		for i := range 20 {
			many[fmt.Sprint("key", i)] = fmt.Sprint("value", i)
		}
		wantEqual(t, "many labels", tasksIn(t, d, "parkWithManyLabels", 1)[0].Labels, many)
	})
}

func TestCallbacksFromC(t *testing.T) {
	t.Parallel()
	forEachVersion(t, func(t *testing.T, opts testtarget.Options) {
		d := dumpAndCompare(t, opts, "callback")
		wantPins(t, d, pins{"locked parkInCallback": 2})
	})
}

// churnChain matches the churning functions of a stack, outermost first, in the
// only order in which they call each other.
var churnChain = regexp.MustCompile(`^churnTask( hopA hopB hopC)*( hopA( hopB)?| churnLeaf)?$`)

func TestStacksUnderChurn(t *testing.T) {
	t.Parallel()
	forEachVersion(t, func(t *testing.T, opts testtarget.Options) {
		p := testtarget.Start(t, testtarget.Build(t, opts), "churn")
		stable := slices.DeleteFunc(p.Goroutines(t)[1:], func(g testtarget.Goroutine) bool {
			return g.CreatedBy.Function != "main.parkEveryWay"
		})
		if len(stable) == 0 {
			t.Fatal("the scenario has no stable tasks")
		}
		chains := 0
		for range 10 {
			d := dumpJSON(t, p, "-all")
			wantAsTheRuntimeSays(t, d, stable)
			for _, task := range d.Tasks {
				if chain := churnCalls(task); chain != "" && task.StackNote == "" {
					chains++
					if !churnChain.MatchString(chain) || ownName(task.CreatedBy) != "churnLoop" {
						t.Errorf("a torn stack is not marked: %+v", task)
					}
				}
			}
		}
		if chains == 0 {
			t.Error("no dump had a whole stack of a churning task")
		}
	})
}

func churnCalls(task dump.Task) string {
	var names []string
	for _, frame := range slices.Backward(task.Stack) {
		if name := ownName(frame); name == "churnTask" || name == "churnLeaf" || strings.HasPrefix(name, "hop") {
			names = append(names, name)
		}
	}
	return strings.Join(names, " ")
}

func plainFrame(f events.Frame) testtarget.Frame {
	return testtarget.Frame{Function: f.Function, File: f.File, Line: f.Line}
}
