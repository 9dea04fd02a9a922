package dump_test

import (
	"encoding/json"
	"reflect"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/snapshot"
)

// drawDump returns a dump with any values in the fields of its tasks, but with a kind for each frame.
func drawDump(t *rapid.T) *dump.Dump {
	anyTask := rapid.MakeCustom[dump.Task](rapid.MakeConfig{Types: map[reflect.Type]*rapid.Generator[any]{
		reflect.TypeFor[events.FrameKind](): rapid.Just(events.AppFrame).AsAny(),
	}})
	d := &dump.Dump{LimiterStalled: rapid.Bool().Draw(t, "stalled")}
	for _, task := range rapid.SliceOfN(anyTask, 0, 3).Draw(t, "mounted") {
		task.Mounted = true
		d.Tasks = append(d.Tasks, task)
	}
	// Each group differs from one task in a single field, which must keep it apart when it is read.
	common := anyTask.Draw(t, "common")
	common.Mounted, common.Pin, common.Carrier = false, nil, events.Carrier{}
	var groups snapshot.Groups[int]
	for i, edit := range []func(*dump.Task){
		func(*dump.Task) {},
		func(task *dump.Task) { task.Kind += "x" },
		func(task *dump.Task) { task.State += "x" },
		func(task *dump.Task) { task.Wait = &dump.Wait{Kind: dump.WaitMutex, Holders: []dump.Holder{{Task: 1}}} },
		func(task *dump.Task) { task.Wait = &dump.Wait{Kind: dump.WaitMutex, Holders: []dump.Holder{{Task: 2}}} },
	} {
		task := common
		edit(&task)
		for id, identity := range rapid.SliceOfN(rapid.Make[*dump.Identity](), 1, 3).Draw(t, "identities") {
			groups.At(i, func() dump.Task { return task }).Add(uint64(id), identity)
		}
	}
	d.Unmounted = groups.AppendTo(nil)
	snapshot.Finish(d)
	return d
}

func TestEveryTaskSurvivesJSON(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := drawDump(t)
		text, err := json.Marshal(*d)
		if err != nil {
			t.Fatal(err)
		}
		var plain struct{ Tasks []dump.Task }
		if err := json.Unmarshal(text, &plain); err != nil {
			t.Fatal(err)
		}
		var read dump.Dump
		if err := json.Unmarshal(text, &read); err != nil {
			t.Fatal(err)
		}
		want := slices.Collect(d.All())
		for _, got := range [][]dump.Task{plain.Tasks, slices.Collect(read.All())} {
			if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
				t.Fatalf("(-written +read):\n%s", diff)
			}
		}
		if len(read.Unmounted) != len(d.Unmounted) || read.LimiterStalled != d.LimiterStalled {
			t.Fatalf("wrote %+v\nread %+v", d, read)
		}
	})
}

func TestAWaitIsStoredAsTheManualSays(t *testing.T) {
	const want = `{"id":7,"kind":"platform","state":"blocked","mounted":false,` +
		`"wait":{"kind":"mutex","object":"0xc0","detail":"a lock","age_ns":3000,` +
		`"holders":[{"task":8,"inferred":true,"site":{"function":"main.f","file":"a.go","line":23}}]}}`
	holder := dump.Holder{Task: 8, Inferred: true, Site: events.Frame{Function: "main.f", File: "a.go", Line: 23}}
	got, err := json.Marshal(dump.Task{ID: 7, Kind: dump.PlatformThread, State: "blocked", Wait: &dump.Wait{
		Kind: dump.WaitMutex, Object: "0xc0", Detail: "a lock", Age: 3000, Holders: []dump.Holder{holder},
	}})
	if err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}
