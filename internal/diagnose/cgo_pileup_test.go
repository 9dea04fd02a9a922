package diagnose_test

import (
	"strings"
	"testing"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/diagnose"
)

func TestComputingInCIsJudgedByTheCores(t *testing.T) {
	for _, c := range []struct {
		tasks, cores int
		want         string
	}{
		{9, 1, ""},
		{64, 64, ""},
		{128, 64, ""},
		{12, 2, "info cgo-pileup main.resize, culprits 12"},
		{140, 2, "warning cgo-pileup main.resize, culprits 140"},
		{140, 64, "warning cgo-pileup main.resize, culprits 140"},
	} {
		d := &dump.Dump{Summary: dump.Summary{Parallelism: 1, Cores: c.cores}}
		for id := range uint64(c.tasks) {
			stack := events.Stack{{Function: "main.resize"}}
			d.Tasks = append(d.Tasks, dump.Task{ID: id + 1, State: dump.RunningInC, Mounted: true, Stack: stack})
		}
		diagnose.Snapshot(d)
		if got := strings.Join(describe(d), "; "); got != c.want {
			t.Errorf("%d tasks on %d cores: got %q, want %q", c.tasks, c.cores, got, c.want)
		}
	}
}
