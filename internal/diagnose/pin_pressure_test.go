package diagnose_test

import (
	"strings"
	"testing"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/diagnose"
)

func TestPressureBeginsAtHalfAndEndsLower(t *testing.T) {
	var history diagnose.History
	for i, c := range []struct {
		percent int
		want    bool
	}{{49, false}, {50, true}, {41, true}, {39, false}, {45, false}} {
		site := func(name string, percent int) dump.PinnedTime {
			pin := pinned(1, events.Monitor, name)[0].Pin
			return dump.PinnedTime{Pin: *pin, Time: time.Duration(percent) * 100 * time.Millisecond}
		}
		sites := []dump.PinnedTime{site("A.minor", 9), site("A.major", c.percent-9)}
		d := dump.Dump{
			Summary:  dump.Summary{MaxCarriers: 2},
			Pressure: &dump.Pressure{Window: 5 * time.Second, Sites: sites},
		}
		history.Diagnose(&d)
		if (len(d.Findings) == 1) != c.want {
			t.Fatalf("review %d: got %+v", i, d.Findings)
		}
		if !c.want {
			continue
		}
		if f := d.Findings[0]; f.Site != "A.major" || !strings.Contains(f.Message, "9% (monitor) in A.minor") {
			t.Errorf("review %d: got %+v", i, d.Findings)
		}
	}
}
