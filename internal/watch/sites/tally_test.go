package sites

import (
	"testing"
	"time"

	"github.com/vtdiag/vtdiag/events"
)

func TestSitesStayBoundedAndCountEveryPin(t *testing.T) {
	const pins = 10 * DefaultMax
	var tally Tally
	for i := range pins {
		e := events.Event{Reason: events.Cgo, Site: events.Frame{Line: i}, Ongoing: true}
		tally.Add(new(e))
		e.Ongoing, e.Duration, e.Time = false, time.Second, e.Time.Add(time.Second)
		tally.Add(&e)
	}
	ranked := tally.Ranked(time.Time{})
	if len(ranked) != DefaultMax+1 || tally.Pins() != pins ||
		ranked[0].Frame.Function != "other" || ranked[0].Total != (pins-DefaultMax)*time.Second {
		t.Errorf("%d sites, %d pins, first %+v", len(ranked), tally.Pins(), ranked[0])
	}
}
