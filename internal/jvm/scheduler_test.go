//go:build linux

package jvm

import (
	"fmt"
	"testing"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/testtarget"
)

func TestASpareCarrierCountsOnlyWhileTheSchedulerWouldWakeIt(t *testing.T) {
	for _, jdk := range testtarget.JDKs(t) {
		t.Run(fmt.Sprint(jdk.Release), func(t *testing.T) {
			target, p := startSource(t, jdk, "Spare.java")
			d, err := p.Dump(t.Context(), false)
			check(t, err)
			if d.Summary.Parallelism != 1 || d.Summary.MaxCarriers != 2 {
				t.Errorf("while a read blocks, got %+v, want room for a second task", d.Summary)
			}

			target.Step(t)
			d, err = p.Dump(t.Context(), false)
			check(t, err)
			if s := d.Summary; s.MaxCarriers != 1 || s.Carriers[events.Idle] != 1 || *s.Queued != 1 {
				t.Errorf("got %+v, want a task queued beside an idle carrier that does not count", s)
			}
		})
	}
}
