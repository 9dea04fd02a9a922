package diagnose

import (
	"fmt"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/render/printable"
)

// processorHeld reports goroutines that are blocked in a raw system call. Each keeps its
// processor, and the next garbage collection waits for it with every other task stopped.
var processorHeld = rule{kind: dump.ProcessorHeld, find: findHeldProcessors}

// criticalHoldAge tells a call that is stuck from one that was caught in passing.
const criticalHoldAge = time.Second

func findHeldProcessors(p *pass) []dump.Finding {
	var findings []dump.Finding
	for _, tasks := range p.pinSites {
		if tasks.pin().Reason != events.RawSyscall {
			continue
		}
		severity := dump.Warning
		if tasks.oldest().Pin.Age >= criticalHoldAge {
			severity = dump.Critical
		}
		findings = append(findings, tasks.blame(severity, fmt.Sprintf(
			"A raw system call in %s holds %d of %s%s; the next garbage collection can freeze the process.",
			placeOf(tasks.pin()), len(tasks), printable.Count(p.Summary.Parallelism, "processor"),
			tasks.blockedClause())))
	}
	return findings
}
