package diagnose

import (
	"fmt"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/render/printable"
)

// longPin reports the oldest pin of each site, if it has lasted long. One live look knows no such ages.
var longPin = rule{kind: dump.LongPin, find: findLongPins}

const longPinAge = 10 * time.Second

func findLongPins(p *pass) []dump.Finding {
	var findings []dump.Finding
	for _, tasks := range p.pinSites {
		oldest := tasks.oldest()
		pin := oldest.Pin
		if pin.Age < longPinAge {
			continue
		}
		// Where the runtime adds a thread for each pin, a lasting one harms nobody and is often
		// meant, as in a reader of stdin. Where carriers are bounded, all other tasks have one less.
		severity := dump.Info
		if p.Summary.MaxCarriers > 0 && !oldest.Carrier.Custom {
			severity = dump.Warning
		}
		culprit := pinnedTasks{oldest}
		verb, duration := "has been", "for "+printable.Age(pin.Age, pin.AtLeast)
		if p.Series != nil && pin.Age == p.Interval { // It may be in a new call each time.
			verb, duration = "is", p.Looks()
		}
		findings = append(findings, culprit.blame(severity, fmt.Sprintf(
			"A task %s pinned (%s) in %s %s%s.", verb, pin.Reason, placeOf(pin), duration, culprit.blockedClause())))
		if len(findings) == maxSitesReported {
			break
		}
	}
	return findings
}
