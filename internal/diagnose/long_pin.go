package diagnose

import (
	"fmt"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/render/printable"
)

// longPin reports the oldest pin of each site, if it has lasted long. Only a watch knows such ages.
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
		findings = append(findings, culprit.blame(severity, fmt.Sprintf(
			"A task has been pinned (%s) in %s for %s%s.",
			pin.Reason, placeOf(pin), printable.Age(pin.Age, pin.AtLeast), culprit.blockedClause())))
		if len(findings) == maxSitesReported {
			break
		}
	}
	return findings
}
