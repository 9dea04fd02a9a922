package dump_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/diagnose"
)

// plain decodes a dump without the package's reader, with its tasks in order.
func plain(t *testing.T, text []byte) (d struct {
	Version, Time, Process, Summary, Findings, Notes json.RawMessage
	Tasks                                            []json.RawMessage
},
) {
	t.Helper()
	if err := json.Unmarshal(text, &d); err != nil {
		t.Fatal(err)
	}
	slices.SortFunc(d.Tasks, func(a, b json.RawMessage) int { return bytes.Compare(a, b) })
	return d
}

// The sample stands for what users have stored. It is never to be written anew.
func TestAStoredDumpStillOpensWhole(t *testing.T) {
	stored, err := os.ReadFile("testdata/v1.json")
	if err != nil {
		t.Fatal(err)
	}
	d, err := dump.ReadJSON(bytes.NewReader(stored))
	var again bytes.Buffer
	if err != nil || d.WriteJSON(&again) != nil {
		t.Fatal(err)
	}
	// Reading adds the kinds of the frames, and nothing else.
	withoutKinds := regexp.MustCompile(`,"kind":"(app|runtime)"`).ReplaceAll(again.Bytes(), nil)
	if diff := cmp.Diff(plain(t, stored), plain(t, withoutKinds)); diff != "" {
		t.Errorf("(-stored +written again):\n%s", diff)
	}
}

func TestWhatAnOlderVtdiagLeftOutIsFilledIn(t *testing.T) {
	d, err := dump.ReadJSON(strings.NewReader(`{"version": 1,
		"findings": [{"kind": "gc-pause"}, {"kind": "thread-growth"}, {"kind": "long-pin"},
			{"kind": "long-pin", "severity": "warning"}],
		"tasks": [{"id": 1, "stack": [
			{"function": "time.Sleep", "file": "time.go"},
			{"function": "main.nap", "file": "main.go"},
			{"function": "net/http.(*conn).serve", "file": "server.go"}]}]}`))
	if err != nil {
		t.Fatal(err)
	}
	var severities []dump.Severity
	for _, finding := range d.Findings {
		severities = append(severities, finding.Severity)
	}
	if want := []dump.Severity{dump.Critical, dump.Warning, dump.Info, dump.Warning}; !slices.Equal(severities, want) {
		t.Errorf("got the severities %v, want %v", severities, want)
	}
	stack := d.Unmounted[0].Task.Stack
	if stack[0].Kind != events.RuntimeFrame || stack[1].Kind != events.AppFrame {
		t.Errorf("got the frames %#v", stack)
	}
}

func TestANewerFormatIsRefusedByItsNumber(t *testing.T) {
	_, err := dump.ReadJSON(strings.NewReader(`{"version": 2}`))
	if err == nil || !strings.Contains(err.Error(), "version 2") {
		t.Errorf("got %v", err)
	}
}

func FuzzReadJSON(f *testing.F) {
	f.Add([]byte(`{"version":1,"summary":{"tasks":-5,"threads":1,"carriers":{"a":-1000}},` +
		`"tasks":[{"id":1,"mounted":true,"pin":{},` +
		`"scopes":[{"id":1,"parent":1}],"stack":[{"function":"f"}]},{"name":"a","awaits":{}}]}`))
	f.Add([]byte(`{"version":1,"interval_ns":1,"pools":[{"object":"p","size":1,"holders":[{"task":1}]}],"tasks":[` +
		`{"id":1,"wait":{"kind":"mutex","object":"a","holders":[{"task":2}],"unchanged":true}},` +
		`{"id":2,"wait":{"kind":"pool","object":"p","unchanged":true}},{"id":2,"wait":{"kind":"send","object":"0x1"}}]}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		d, _ := dump.ReadJSON(bytes.NewReader(text))
		var shown strings.Builder
		diagnose.Snapshot(d)
		err := errors.Join(d.WriteText(&shown, dump.TextOptions{}), d.WriteReport(&shown, dump.TextOptions{}))
		if err != nil || strings.Contains(shown.String(), "\x1b") {
			t.Errorf("got %v, and %q", err, &shown)
		}
		_ = d.WriteJSON(io.Discard) // a time may be out of range
	})
}
