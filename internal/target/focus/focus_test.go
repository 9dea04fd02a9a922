package focus

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/jvm/java"
)

func library(function string) events.Frame {
	return events.Frame{Function: function, Kind: events.LibraryFrame}
}

func TestAPrefixMovesTheSiteAndWritesToNothingShared(t *testing.T) {
	stub := events.Frame{Function: "billing._Cfunc_log", Kind: events.RuntimeFrame}
	stack := events.Stack{stub, library("db.read"), library("db.Exec"), library("billing.Refund")}
	original, pin := slices.Clone(stack), &dump.Pin{Site: stack[1]}
	d := &dump.Dump{
		Tasks:     []dump.Task{{Stack: stack, Pin: pin}, {Stack: stack[:2], ParentStack: stack, Pin: pin}},
		Unmounted: []dump.Group{{Task: dump.Task{Stack: stack}}},
	}
	App{"other", "billing."}.Dump(d)

	for _, task := range d.Tasks {
		if site := task.Pin.Site; site != d.Tasks[0].Stack[3] || site.Kind != events.AppFrame || task.Pin.Via != "db.Exec" {
			t.Errorf("got %+v via %q", site, task.Pin.Via)
		}
	}
	if &d.Tasks[0].Stack[0] != &d.Unmounted[0].Task.Stack[0] {
		t.Error("tasks no longer share their stack")
	}
	if !slices.Equal(stack, original) || pin.Site != original[1] {
		t.Errorf("the reader's own stack or pin was changed: %v, %v", stack, pin)
	}
}

func TestAPrefixMovesTheHolderAndItsRemedy(t *testing.T) {
	stack := events.Stack{
		{Function: "jdk.internal.misc.Unsafe.park", Kind: events.RuntimeFrame},
		{Function: "org.db.Statement.execute", Kind: events.LibraryFrame, Monitors: 1},
		library("com.billing.Dao.save"),
		{Function: "com.billing.Ledger.post", Kind: events.LibraryFrame, Monitors: 1},
	}
	pin := java.WaitPin(stack, java.Wait{MonitorsPin: true})
	e := events.Event{Reason: pin.Reason, Site: pin.Site, Holder: pin.Holder, Remedy: pin.Remedy, Stack: stack}
	if !strings.Contains(e.Remedy, "library org.db") {
		t.Fatalf("without a prefix the remedy is %q", e.Remedy)
	}
	App{"com.billing."}.Event(&e)
	if e.Site != e.Stack[3] || e.Holder != e.Site || e.Via != "org.db.Statement.execute" ||
		!strings.Contains(e.Remedy, "synchronized in com.billing.Ledger.post") {
		t.Errorf("got %+v", e)
	}
}

func TestEitherKeepsItsPatternsApart(t *testing.T) {
	var joined *regexp.Regexp
	for _, pattern := range []string{`(?i)^fifo$`, ``, `\Qa.b`, `^x{1,2}$`} {
		var err error
		joined, err = Either(joined, pattern)
		if err != nil {
			t.Fatal(err)
		}
	}
	for text, want := range map[string]bool{"FIFO": true, "a.b": true, "xx": true, "XX": false, "a-b": false, "": false} {
		if got := joined.MatchString(text); got != want {
			t.Errorf("%v matches %q: %v", joined, text, got)
		}
	}
	if _, err := Either(joined, "("); err == nil {
		t.Error("a bad pattern was accepted")
	}
}
