package top

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/watch"
)

var epoch = time.Unix(1_700_000_000, 0)

// pinOf returns an event of a pin that began at epoch.
func pinOf(task uint64, age time.Duration, ongoing bool) events.Event {
	return events.Event{
		Kind: events.Pinned, Time: epoch.Add(age), Duration: age, Ongoing: ongoing,
		Task: events.Task{ID: task}, Reason: events.Syscall, Site: events.Frame{Function: "main.load"},
	}
}

func TestSitesCountPinsThatGoOn(t *testing.T) {
	w := newMonitor(1, watch.Options{})
	w.add(pinOf(1, time.Millisecond, true))
	w.add(pinOf(2, time.Millisecond, true))
	w.add(pinOf(1, time.Second, false))
	for _, age := range []time.Duration{2 * time.Second, 5 * time.Second} {
		s := w.snapshot(epoch.Add(age), nil)
		site := s.sites[0]
		if site.Pins != 2 || site.Ongoing != 1 || site.Total != time.Second+age || site.Longest != age {
			t.Errorf("after %s: %+v", age, site)
		}
		if len(s.pinned) != 1 || s.pinned[0].ID != 2 || s.pinned[0].Pin.Age != age {
			t.Errorf("after %s: %+v", age, s.pinned)
		}
	}
}

func TestSavingKeepsWhatIsThere(t *testing.T) {
	t.Chdir(t.TempDir())
	var names, want, got []string
	for _, note := range []string{"first", "second", "third"} {
		d := &dump.Dump{Time: epoch, Notes: []string{note}}
		name, err := writeNew(d)
		var text strings.Builder
		if err != nil || d.WriteJSON(&text) != nil {
			t.Fatal(err)
		}
		names, want = append(names, name), append(want, text.String())
	}
	for _, name := range names {
		text, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, string(text))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%q (-want +got):\n%s", names, diff)
	}
}
