package tracer

import (
	"strings"
	"testing"
	"time"

	"github.com/vtdiag/vtdiag/events"
)

func TestSitesStayBoundedAndCountEveryPin(t *testing.T) {
	const pins = 10 * maxSites
	var sites Sites
	for i := range pins {
		e := events.Event{Reason: events.Cgo, Site: events.Frame{Line: i}, Ongoing: true}
		sites.Add(new(e))
		e.Ongoing, e.Duration, e.Time = false, time.Second, e.Time.Add(time.Second)
		sites.Add(&e)
	}
	ranked := sites.Ranked(time.Time{})
	if len(ranked) != maxSites+1 || sites.Pins() != pins || ranked[0].Frame.Function != "other" || ranked[0].Total != (pins-maxSites)*time.Second {
		t.Errorf("%d sites, %d pins, first %+v", len(ranked), sites.Pins(), ranked[0])
	}
}

func TestTwoHoldersOverOneCallAreTwoSites(t *testing.T) {
	var sites Sites
	for _, holder := range []string{"a.Pool.take", "b.Link.query", "b.Link.query"} {
		sites.AddWhole(&events.Event{
			Reason: events.Monitor, Site: events.Frame{Function: "App.run"},
			Holder: events.Frame{Function: holder}, Remedy: "Mend " + holder + ".",
		})
	}
	text := sites.Ranked(time.Now()).Text()
	for _, phrase := range []string{"3 pins at 2 sites", "App.run, synchronized in a.Pool.take", "Mend a.Pool.take.", "Mend b.Link.query."} {
		if !strings.Contains(text, phrase) {
			t.Errorf("the table lacks %q:\n%s", phrase, text)
		}
	}
}
