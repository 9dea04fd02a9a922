package dump

import (
	"fmt"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/render/printable"
)

// A Series says that a dump is the last of several saved ones, and has been compared with the others.
//
// That is weaker evidence than two live looks. A file does not say whether a task has run, so [Wait.Unchanged]
// means only that the task is in the same wait at the same stack in each dump. [Dump.Interval] is the time from the
// first dump to the last, or zero if they have no times.
type Series struct {
	// Dumps counts them, with the last.
	Dumps int `json:"dumps"`
	// Anonymous says that the tasks have no ids by which to know them again, so that only counts were compared.
	Anonymous bool `json:"anonymous,omitempty"`
	// Growth has the sites that gained tasks from each dump to the next, the one that gained the most first.
	Growth []SiteGrowth `json:"growth,omitempty"`
}

// SiteGrowth counts the tasks that wait, or are pinned, at one site.
type SiteGrowth struct {
	Site events.Frame `json:"site"`
	// Counts has an element for each dump, in order.
	Counts []int `json:"counts"`
	// Stayed counts the tasks of the first dump that seem not to have moved by the last.
	Stayed int `json:"stayed,omitempty"`
}

// Gain returns how many more tasks the last dump has at the site than the first.
func (g SiteGrowth) Gain() int {
	if len(g.Counts) == 0 {
		return 0
	}
	return g.Counts[len(g.Counts)-1] - g.Counts[0]
}

// Looks says how often the tasks were seen: "once", "twice, 1s apart", "in 3 dumps over 20s" or "in 3 dumps".
func (d *Dump) Looks() string {
	switch {
	case d.Series != nil && d.Interval > 0:
		return fmt.Sprintf("in %d dumps over %s", d.Series.Dumps, printable.Duration(d.Interval))
	case d.Series != nil:
		return fmt.Sprintf("in %d dumps", d.Series.Dumps)
	case d.Interval > 0:
		return "twice, " + printable.Duration(d.Interval) + " apart"
	default:
		return "once"
	}
}
