package sites

import (
	"cmp"
	"slices"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
)

// Times adds up pinned time by site. The zero value is empty.
type Times struct{ sites Table[dump.PinnedTime] }

// Add adds time, which may be negative, to the site of pin.
func (t *Times) Add(pin *dump.Pin, d time.Duration) {
	t.sites.Max = events.MaxNames
	t.sites.At(KeyOf(pin.Reason, pin.Site, pin.Holder), func(key Key) dump.PinnedTime {
		if key.Function != pin.Site.Function {
			return dump.PinnedTime{Pin: dump.Pin{Reason: key.Reason, Site: events.Frame{Function: key.Function}}}
		}
		return dump.PinnedTime{Pin: *pin}
	}).Time += d
}

// AddAll adds the times of other.
func (t *Times) AddAll(other *Times) {
	for _, site := range other.sites.All() {
		t.Add(&site.Pin, site.Time)
	}
}

// Total returns the sum over all sites.
func (t *Times) Total() (total time.Duration) {
	for _, site := range t.sites.All() {
		total += site.Time
	}
	return total
}

// Ranked returns the sites that have any time, the one with the most first.
func (t *Times) Ranked() []dump.PinnedTime {
	ranked := slices.DeleteFunc(t.sites.Values(), func(site dump.PinnedTime) bool { return site.Time <= 0 })
	slices.SortFunc(ranked, func(a, b dump.PinnedTime) int {
		return cmp.Or(cmp.Compare(b.Time, a.Time), cmp.Compare(a.Pin.Site.Function, b.Pin.Site.Function))
	})
	return ranked
}
