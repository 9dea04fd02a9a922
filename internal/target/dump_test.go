package target

import (
	"testing"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/target/focus"
)

func TestAppRemakesAFindingAboutTasksThatAreNotPinned(t *testing.T) {
	stack := events.Stack{
		{Function: "zip.Pack", Kind: events.LibraryFrame}, {Function: "billing.Export", Kind: events.LibraryFrame},
	}
	d := &dump.Dump{Summary: dump.Summary{Parallelism: 2}}
	for id := range uint64(200) {
		d.Tasks = append(d.Tasks, dump.Task{ID: id + 1, State: dump.RunningInC, Mounted: true, Stack: stack})
	}
	for _, c := range []struct {
		app  focus.App
		site string
	}{{nil, "zip.Pack"}, {focus.App{"billing."}, "billing.Export"}} {
		DumpOptions{App: c.app}.Apply(d)
		if len(d.Findings) != 1 || d.Findings[0].Site != c.site {
			t.Errorf("with %q: got %+v, want one finding at %s", c.app, d.Findings, c.site)
		}
	}
}
