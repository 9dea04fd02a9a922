package jfr_test

import (
	"bytes"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/events/jfr"
	"github.com/vtdiag/vtdiag/internal/testtarget/testevents"
)

func TestFindingsAndExitsSurviveARoundTrip(t *testing.T) {
	at := func(seconds int) time.Time { return testevents.Epoch.Add(time.Duration(seconds) * time.Second) }
	finding := dump.Finding{Kind: dump.PinHotspot, Severity: dump.Warning, Message: "ü", Remedy: "r", Site: "main.f"}
	finding.Details = []string{"task 7 holds mutex A", "task 8 holds mutex B"}
	want := jfr.Outline{
		Start: at(0), End: at(9),
		Findings: []jfr.Finding{{Finding: finding, Time: at(1), PID: 7}},
		Exits:    []jfr.Exit{{Time: at(3), PID: 7, IsExec: true}, {Time: at(8), PID: 7}},
	}
	var file bytes.Buffer
	w := jfr.NewWriter(&file, want.Start)
	w.AddFinding(want.Findings[0])
	if err := w.Flush(at(2)); err != nil {
		t.Fatal(err)
	}
	w.Add(&events.Event{Kind: events.Pinned, Time: at(2), Duration: time.Second, Via: "driver.Exec"})
	w.Add(&events.Event{Kind: events.Pinned, Time: at(3), Duration: time.Second, Outcome: events.Exited})
	for _, exit := range want.Exits {
		w.AddExit(exit)
	}
	if err := w.Close(want.End); err != nil {
		t.Fatal(err)
	}

	var got jfr.Outline
	var pins []events.Event
	for e, err := range jfr.ReadWithOutline(&file, &got) {
		if err != nil {
			t.Fatal(err)
		}
		pins = append(pins, *e)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if len(pins) != 2 || pins[0].Ongoing || !pins[1].Ongoing || pins[1].Outcome != events.Exited {
		t.Fatalf("got %+v, want a pin that ended and one that went on until the exit", pins)
	}
	if pins[0].Via != "driver.Exec" {
		t.Errorf("the first pin is via %q", pins[0].Via)
	}
}
