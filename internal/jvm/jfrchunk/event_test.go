package jfrchunk

import (
	"testing"

	"github.com/vtdiag/vtdiag/events"
)

// The event of JDK 21 has a stack and no reason, so it does not show that a monitor was contended.
func TestAPinOfJDK21IsBlockedOnlyOnWhatItsStackShows(t *testing.T) {
	sleep := events.Frame{Function: "java.lang.Thread.sleep", Kind: events.RuntimeFrame}
	load := events.Frame{Function: "Cache.load", Kind: events.AppFrame}
	for want, stack := range map[string]events.Stack{sleep.Function: {sleep, load}, "": nil} {
		e := events.Event{Kind: events.Pinned, Stack: stack, Site: stack.Site(events.Frame{})}
		interpret(&e)
		if e.Reason != events.Monitor || e.BlockedOn != want {
			t.Errorf("got a %s pin on %q, want a monitor pin on %q", e.Reason, e.BlockedOn, want)
		}
	}
}
