package watch

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/vtdiag/vtdiag/dump"
)

func TestAFindingIsAnnouncedAgainOnlyIfItBecomesMoreSevere(t *testing.T) {
	var w Watch
	var got []dump.Severity
	stop := w.Listen(Listener{Finding: func(_ dump.Process, f dump.Finding) { got = append(got, f.Severity) }})
	tracker := tracker{watch: &w}
	for _, severity := range []dump.Severity{dump.Warning, dump.Warning, dump.Info, dump.Critical, dump.Warning} {
		tracker.announceNew([]dump.Finding{{Kind: dump.ThreadLimit, Severity: severity}}, time.Now())
	}
	stop()
	if want := []dump.Severity{dump.Warning, dump.Critical}; !slices.Equal(got, want) {
		t.Errorf("announced %v, want %v", got, want)
	}
}

func TestASourcesTasksKeepTheirNamesAndGetOnlyTheTrackersPins(t *testing.T) {
	reported, ignored := &dump.Pin{Age: time.Minute}, &dump.Pin{}
	name := dump.Identity{Name: "fetch"}
	got := withPins(
		[]dump.Task{{ID: 1, Identity: name, Pin: ignored}, {ID: 2, Identity: name, Pin: ignored}},
		[]dump.Task{{ID: 2, Pin: reported}, {ID: 3, Pin: reported}},
	)
	want := []dump.Task{{ID: 2, Identity: name, Pin: reported}, {ID: 3, Pin: reported}, {ID: 1, Identity: name}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
