package tracer

import (
	"strings"
	"testing"
	"time"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/watch/sites"
)

func TestTwoHoldersOverOneCallAreTwoSites(t *testing.T) {
	var tally sites.Tally
	for _, holder := range []string{"a.Pool.take", "b.Link.query", "b.Link.query"} {
		tally.AddWhole(&events.Event{
			Reason: events.Monitor, Site: events.Frame{Function: "App.run"},
			Holder: events.Frame{Function: holder}, Remedy: "Mend " + holder + ".",
		})
	}
	text := SitesText(tally.Ranked(time.Now()))
	for _, phrase := range []string{
		"3 pins at 2 sites", "App.run, synchronized in a.Pool.take", "Mend a.Pool.take.", "Mend b.Link.query.",
	} {
		if !strings.Contains(text, phrase) {
			t.Errorf("the table lacks %q:\n%s", phrase, text)
		}
	}
}

func TestEveryOutputGivesTheLibrarysCallUnderASite(t *testing.T) {
	e := events.Event{Kind: events.Pinned, Site: events.Frame{Function: "main.pay"}, Via: "example.com/sqlite3.Exec"}
	var tally sites.Tally
	tally.AddWhole(&e)
	var logged strings.Builder
	_ = logTo(&logged, "").event(e, true)
	for text, want := range map[string]string{
		string(AppendText(nil, &e, false, false)): "main.pay via sqlite3.Exec",
		SitesText(tally.Ranked(time.Now())):       "main.pay via sqlite3.Exec",
		string(new(JSONEncoder).Append(nil, &e)):  `"via":"example.com/sqlite3.Exec"`,
		logged.String():                           "via=example.com/sqlite3.Exec",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("%q lacks %q", text, want)
		}
	}
}
