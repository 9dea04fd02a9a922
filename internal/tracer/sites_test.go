package tracer

import (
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
