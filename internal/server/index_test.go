package server

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
)

func TestTheIndexGivesEachFindingItsSeverity(t *testing.T) {
	process := dump.Process{Executable: "/bin/shop (deleted)", RuntimeVersion: "go1.26.0"}
	stats := &events.WatchStats{Threads: 9, Findings: []events.FindingKey{
		{Severity: "critical", Kind: "thread-limit"},
		{Severity: "warning", Kind: "long-pin", Site: "main.load"},
	}}
	want := []string{"shop", "go1.26.0", "9", "critical thread-limit, warning long-pin main.load"}
	got := indexCells(status{process: process, stats: events.Stats{Watch: stats}})
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
