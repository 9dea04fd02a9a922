package jfr_test

import (
	"bytes"
	"encoding/json"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/events/jfr"
	"github.com/vtdiag/vtdiag/internal/store/oldframe"
	"github.com/vtdiag/vtdiag/internal/testtarget/testevents"
)

func readAll(data []byte) (all []events.Event, err error) {
	for e, err := range jfr.Read(bytes.NewReader(data)) {
		if err != nil {
			return all, err
		}
		all = append(all, *e)
	}
	return all, nil
}

// setMissingKinds does to events what reading them does.
func setMissingKinds(all []events.Event) {
	for i := range all {
		e := &all[i]
		oldframe.SetKinds(e.Stack)
		for _, frame := range []*events.Frame{&e.Site, &e.Holder, &e.CreatedBy} {
			oldframe.SetKind(frame)
		}
	}
}

// record writes events as a stream would give them, with a chunk for every few.
func record(t rapid.TB, all []events.Event, perChunk int) []byte {
	var file bytes.Buffer
	w := jfr.NewWriter(&file, testevents.Epoch)
	for i, e := range all {
		if e.Kind == events.Pinned {
			began := e
			began.Ongoing, began.Time, began.Duration = true, e.Began(), 0
			w.Add(&began)
		}
		if i%perChunk == 0 && w.Flush(e.Time) != nil {
			t.Fatal("cannot flush")
		}
		w.Add(&e)
	}
	if err := w.Close(testevents.Epoch); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func TestAllFourEventsSurviveARoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOfN(testevents.Event(), 1, 30).Draw(t, "events")
		got, err := readAll(record(t, want, rapid.IntRange(1, 30).Draw(t, "per chunk")))
		setMissingKinds(want)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Fatalf("%v (-want +got):\n%s", err, diff)
		}
	})
}

func TestAFileThatIsCutGivesWhatCameBeforeAndThePlace(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		all := rapid.SliceOfN(testevents.Event(), 1, 30).Draw(t, "events")
		all = slices.DeleteFunc(all, func(e events.Event) bool { return e.Kind == events.Pinned })
		data := record(t, all, 100)
		setMissingKinds(all)
		got, err := readAll(data[:len(data)-rapid.IntRange(1, 3).Draw(t, "missing")])
		if err == nil || !strings.Contains(err.Error(), "at byte") || len(got) < len(all)-1 ||
			(len(got) > 0 && !cmp.Equal(got, all[:len(got)])) {
			t.Fatalf("got %d of %d events, and %v", len(got), len(all), err)
		}
	})
}

func TestAPinThatOutlastsTheRecordingIsInItOnce(t *testing.T) {
	pin := events.Event{
		Kind: events.Pinned, Time: testevents.Epoch, Task: events.Task{ID: 7}, Reason: events.Cgo, Ongoing: true,
	}
	var file bytes.Buffer
	w := jfr.NewWriter(&file, pin.Time)
	w.Add(&pin)
	for i, write := range []func(time.Time) error{w.Flush, w.Flush, w.Close} { // any may be the last before a crash
		age := time.Duration(i+1) * time.Second
		w.Repeat()
		if err := write(pin.Time.Add(age)); err != nil {
			t.Fatal(err)
		}
		if got, err := readAll(file.Bytes()); err != nil || len(got) != 1 || !got[0].Ongoing || got[0].Duration != age {
			t.Errorf("after %s got %+v, %v", age, got, err)
		}
	}
}

// The sample stands for what users have stored. It is never to be written anew.
func TestAStoredRecordingStillOpens(t *testing.T) {
	data, errData := os.ReadFile("testdata/v1.jfr")
	lines, errLines := os.ReadFile("testdata/v1.jsonl")
	got, err := readAll(data)
	if errData != nil || errLines != nil || err != nil {
		t.Fatal(errData, errLines, err)
	}
	var want []events.Event
	for line := range bytes.Lines(lines) {
		var e events.Event
		if err := json.Unmarshal(line, &e); err != nil {
			t.Fatal(err)
		}
		want = append(want, e)
	}
	// The sample's frames have no kinds, and get them when read.
	if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(events.Frame{}, "Kind")); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	for _, e := range got {
		if site := e.Stack.Site(e.CreatedBy); site != e.Site || (e.Stack != nil && site.Kind != events.AppFrame) {
			t.Errorf("the stack gives the site %+v, and the recording has %+v", site, e.Site)
		}
	}
}

func FuzzRead(f *testing.F) {
	sample, err := os.ReadFile("testdata/v1.jfr")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(sample)
	f.Add(slices.Concat(sample[:12], []byte{0x3f, 0xff, 0xff, 0xff}, sample[16:])) // a chunk that claims 1 GiB
	f.Fuzz(func(t *testing.T, data []byte) {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, _ = readAll(data) // only the cost counts
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; used > 8<<20+1000*uint64(len(data)) {
			t.Errorf("%d bytes of input took %d", len(data), used)
		}
	})
}
