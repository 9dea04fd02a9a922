//go:build stress && linux

package stress

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/vtdiag/vtdiag/agent"
	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// A judge knows the right stacks of the scenario churn: from runtime.Stack for
// the tasks that stay parked, and from the source for those that churn.
type judge struct {
	parked map[uint64]testtarget.Goroutine
	source []string // the lines of churn.go
	file   string
}

func newJudge(t *testing.T, p *testtarget.Process) judge {
	t.Helper()
	j := judge{parked: map[uint64]testtarget.Goroutine{}}
	for _, g := range p.Goroutines(t) {
		switch g.CreatedBy.Function {
		case "main.parkEveryWay":
			j.parked[g.ID] = g
		case "main.churn":
			j.file = g.CreatedBy.File
		}
	}
	if len(j.parked) == 0 {
		t.Fatal("the scenario has no parked tasks")
	}
	text, err := os.ReadFile(j.file)
	check(t, err)
	j.source = strings.Split(string(text), "\n")
	return j
}

func isChurning(f events.Frame) bool {
	return f.Function == "main.churnTask" || f.Function == "main.churnLeaf" || strings.HasPrefix(f.Function, "main.hop")
}

// churns reports whether anything in a task points to churnTask.
func churns(task dump.Task) bool {
	return task.CreatedBy.Function == "main.churnLoop" || slices.ContainsFunc(task.Stack, isChurning)
}

// churnFault says what is wrong with the unmarked stack of a churning task. Each
// frame must stand on the very line that calls the next one in.
func (j judge) churnFault(task dump.Task) string {
	if task.CreatedBy.Function != "main.churnLoop" || len(task.Stack) == 0 {
		return "it has the wrong creator, or no stack"
	}
	// Before and after churnTask, runtime.Stack too shows the go statement's wrapper and goexit.
	outermost := task.Stack[len(task.Stack)-1].Function
	if outermost == "runtime.goexit" && !slices.ContainsFunc(task.Stack, isChurning) {
		return ""
	}
	if outermost != "main.churnTask" {
		return "it begins in " + outermost
	}
	for i, caller := range task.Stack[1:] {
		callee := task.Stack[i]
		if caller.File != j.file && callee.File == j.file {
			return fmt.Sprintf("%s never calls %s", caller.Function, callee.Function)
		}
		// The compiler adds calls of the runtime to any line.
		name, own := strings.CutPrefix(callee.Function, "main.")
		if own && caller.File == j.file && !strings.Contains(j.source[caller.Line-1], name+"(") {
			return fmt.Sprintf("line %d does not call %s", caller.Line, name)
		}
	}
	return ""
}

func isAsParked(task dump.Task, g testtarget.Goroutine) bool {
	sameFrame := func(got events.Frame, want testtarget.Frame) bool {
		isElided := want == testtarget.Frame{} // The runtime elides the middle of a deep stack.
		return isElided || want == testtarget.Frame{Function: got.Function, File: got.File, Line: got.Line}
	}
	return task.State == g.State && slices.EqualFunc(task.Stack, g.Stack, sameFrame)
}

func TestNoWrongStackIsUnmarked(t *testing.T) {
	p := target{Process: testtarget.Start(t, testtarget.Build(t, testtarget.Options{}), "churn")}
	j := newJudge(t, p.Process)
	var right, mounted, marked, wrong int
	for i := range *dumps {
		all, take := i%2 == 1, agent.Dump
		if all {
			take = agent.DumpAll
		}
		d, err := take(t.Context(), p.PID)
		check(t, err)

		parked := 0
		for task := range d.All() {
			var fault string
			if g, ok := j.parked[task.ID]; ok {
				parked++
				if !isAsParked(task, g) {
					fault = "runtime.Stack says otherwise"
				}
			} else if !churns(task) {
				continue
			} else if task.StackNote != "" {
				marked++
			} else if fault = j.churnFault(task); fault == "" {
				right++
				if task.Mounted {
					mounted++
				}
			}
			if fault != "" {
				wrong++
				if wrong <= 10 {
					t.Errorf("dump %d: %s: %+v", i, fault, task)
				}
			}
		}
		if all && parked != len(j.parked) {
			t.Fatalf("dump %d has %d of the %d parked tasks", i, parked, len(j.parked))
		}
	}
	t.Logf("%d dumps. Stacks of churning tasks: %d right (%d of them mounted), %d marked. Wrong and unmarked: %d",
		*dumps, right, mounted, marked, wrong)
	if mounted == 0 || mounted == right {
		t.Error("want whole stacks of both mounted and unmounted tasks")
	}
	p.wantUnharmed(t)
	p.wantQuietEnd(t)
}
