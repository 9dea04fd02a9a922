package target

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/proc"
)

func TestTheQuotaThatThrottlesNowCountsAndElseTheSmallest(t *testing.T) {
	container := proc.Quota{Dir: "/pod/app", Cores: 1, Periods: 900, ThrottledPeriods: 800, Throttled: time.Minute}
	pod := proc.Quota{Dir: "/pod", Cores: 2, Periods: 900, ThrottledPeriods: 1, Throttled: time.Second}
	podLater := proc.Quota{Dir: "/pod", Cores: 2, Periods: 910, ThrottledPeriods: 9, Throttled: 2 * time.Second}
	for name, c := range map[string]struct {
		after []proc.Quota
		want  *dump.Quota
	}{
		"calm": {[]proc.Quota{container, pod}, &dump.Quota{Cgroup: "/pod/app", Cores: 1}},
		"a neighbour computes": {[]proc.Quota{container, podLater},
			&dump.Quota{Cgroup: "/pod", Cores: 2, Periods: 10, ThrottledPeriods: 8, Throttled: time.Second}},
		"moved": {[]proc.Quota{{Dir: "/other", Cores: 1, ThrottledPeriods: 70}}, nil},
	} {
		if diff := cmp.Diff(c.want, tightestQuota([]proc.Quota{container, pod}, c.after)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
