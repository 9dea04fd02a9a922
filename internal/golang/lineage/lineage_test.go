package lineage

import (
	"bytes"
	"maps"
	"testing"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
)

func TestAGroupIsSplitByItsParentsAndStaysSoInAFile(t *testing.T) {
	app := func(name string) events.Frame { return events.Frame{Function: name, Kind: events.AppFrame} }
	exec := events.Frame{Function: "example.com/db.Exec", Kind: events.LibraryFrame}
	wait := events.Frame{Function: "example.com/db.wait", Kind: events.LibraryFrame}
	d := &dump.Dump{Unmounted: []dump.Group{
		{Task: dump.Task{Stack: events.Stack{wait}, CreatedBy: exec}, IDs: []uint64{11, 12, 13, 14, 15}},
		{Task: dump.Task{Stack: events.Stack{exec, app("main.export")}}, IDs: []uint64{1, 2}},
		{Task: dump.Task{Stack: events.Stack{exec, app("main.backup")}}, IDs: []uint64{3}},
		{Task: dump.Task{Stack: events.Stack{app("main.main")}}, IDs: []uint64{4}},
	}}
	// Parent 4 has left the library, and parent 5 has ended.
	Apply(d, []Link{{11, 1}, {12, 2}, {13, 3}, {14, 4}, {15, 5}})

	var file bytes.Buffer
	if err := d.WriteJSON(&file); err != nil {
		t.Fatal(err)
	}
	stored, err := dump.ReadJSON(&file)
	if err != nil {
		t.Fatal(err)
	}
	want := map[uint64]string{
		1: "main.export", 2: "main.export", 3: "main.backup", 4: "main.main",
		11: "main.export", 12: "main.export", 13: "main.backup", 14: wait.Function, 15: wait.Function,
	}
	for _, d := range []*dump.Dump{d, stored} {
		got := map[uint64]string{}
		for task := range d.All() {
			site, _ := task.Site()
			got[task.ID] = site.Function
		}
		if !maps.Equal(got, want) || len(d.Unmounted) != 6 {
			t.Errorf("got %v in %d groups, want %v in 6", got, len(d.Unmounted), want)
		}
	}
}

func TestEachTaskOfASplitGroupKeepsItsObject(t *testing.T) {
	exec := events.Frame{Function: "example.com/db.Exec", Kind: events.LibraryFrame}
	child := dump.Task{Stack: events.Stack{exec}, CreatedBy: exec, Wait: &dump.Wait{Kind: dump.WaitReceive}}
	d := &dump.Dump{Unmounted: []dump.Group{
		{Task: child, IDs: []uint64{11, 12, 13}, Objects: []uint64{0xa, 0xb, 0xc}},
		{Task: dump.Task{Stack: events.Stack{exec, {Function: "main.export", Kind: events.AppFrame}}}, IDs: []uint64{1}},
	}}
	Apply(d, []Link{{12, 1}})

	got := map[uint64]string{}
	for task := range d.All() {
		if task.Wait != nil {
			got[task.ID] = task.Wait.Object
		}
	}
	if want := map[uint64]string{11: "0xa", 12: "0xb", 13: "0xc"}; !maps.Equal(got, want) || len(d.Unmounted) != 3 {
		t.Errorf("got %v in %d groups, want %v in 3", got, len(d.Unmounted), want)
	}
}
