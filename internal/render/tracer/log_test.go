package tracer

import (
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
)

func logTo(out *strings.Builder, runtime dump.Runtime) logPrinter {
	return logPrinter{runtime: func() dump.Runtime { return runtime }, logger: slog.New(slog.NewTextHandler(out, nil))}
}

func TestEachKindOfIDHasItsOwnKey(t *testing.T) {
	ids := regexp.MustCompile(`\S+=(71|72)\b`)
	plain := events.Task{ID: 71}
	inScope := events.Task{ID: 71, Name: "load", Scope: 72}
	onlyScope := events.Task{ID: 72, Name: "load", Scope: 72}
	for _, c := range []struct {
		runtime dump.Runtime
		kind    events.Kind
		task    events.Task
		want    []string
	}{
		{dump.Go, events.Pinned, plain, []string{"goroutine=71"}},
		{dump.Go, events.Pinned, inScope, []string{"goroutine=71", "task.id=72"}},
		{dump.Go, events.SubmitFailed, onlyScope, []string{"task.id=72"}},
		{dump.JVM, events.Pinned, plain, []string{"virtual_thread=71"}},
		{dump.JVM, events.SubmitFailed, plain, []string{"virtual_thread=71"}},
		{"", events.Pinned, plain, []string{"task_id=71"}},
	} {
		var out strings.Builder
		err := logTo(&out, c.runtime).event(events.Event{Kind: c.kind, Task: c.task}, true)
		if got := ids.FindAllString(out.String(), -1); err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}

func TestTheLevelOfAFindingFollowsItsSeverity(t *testing.T) {
	for severity, want := range map[dump.Severity]string{
		dump.Critical: "level=ERROR msg=finding kind=long-pin severity=critical ",
		dump.Warning:  "level=WARN msg=finding kind=long-pin severity=warning ",
		dump.Info:     "level=INFO msg=finding kind=long-pin severity=info ",
	} {
		var out strings.Builder
		err := logTo(&out, dump.Go).finding(dump.Process{}, dump.Finding{Kind: dump.LongPin, Severity: severity})
		if err != nil || !strings.Contains(out.String(), want) {
			t.Errorf("got %q, %v; want %q", &out, err, want)
		}
	}
}

func TestAFindingsRecordHasItsDetails(t *testing.T) {
	var out strings.Builder
	finding := dump.Finding{Kind: dump.Deadlock, Details: []string{"task 7 holds A", "task 8 holds B"}}
	err := logTo(&out, dump.Go).finding(dump.Process{}, finding)
	if want := `details="task 7 holds A\ntask 8 holds B"`; err != nil || !strings.Contains(out.String(), want) {
		t.Errorf("got %q, %v; want %q", &out, err, want)
	}
}
