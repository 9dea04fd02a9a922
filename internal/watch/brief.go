package watch

import (
	"time"

	"github.com/vtdiag/vtdiag/dump"
)

// BriefPins sums up, from samples, the pins of one watch that stayed under its threshold.
type BriefPins struct {
	PID       int
	Threshold time.Duration
	// Time is that of all the pins, and CarrierSeconds that of all the carriers.
	Time           time.Duration
	CarrierSeconds float64
	// Sites has the site with the most time first. It is empty if the pins took no time to speak of.
	Sites []dump.PinnedTime
}

// Share returns the part of the carriers' time that d is.
func (b BriefPins) Share(d time.Duration) float64 { return d.Seconds() / b.CarrierSeconds }

// briefPins returns the summary of a watch that ends at now.
//
// The samples also cover the start of each reported pin, which was taken off again when
// it was reported. That leaves an error, so the rest counts only if it stands out from that.
func (t *tracker) briefPins(now time.Time) BriefPins {
	// Brief pins matter once they hold one carrier for a twentieth of the watch.
	const leastTime, leastPart = 100 * time.Millisecond, 20
	total := t.brief.Total()
	if total < max(leastTime, now.Sub(t.started)/leastPart, t.beforeReport) {
		return BriefPins{}
	}
	return BriefPins{
		PID: t.process.PID, Threshold: t.Threshold, Time: total, CarrierSeconds: t.total, Sites: t.brief.Ranked(),
	}
}
