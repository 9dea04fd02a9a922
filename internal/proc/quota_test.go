//go:build linux

package proc

import (
	"path"
	"testing"
	"time"
)

func TestBothVersionsOfCgroupsGiveTheSameQuota(t *testing.T) {
	limited := Quota{Dir: "/g", Cores: 1.5, Periods: 40, ThrottledPeriods: 30, Throttled: 2 * time.Second}
	const counts = "nr_periods 40\nnr_throttled 30\n"
	for name, c := range map[string]struct {
		files map[string]string
		want  Quota
	}{
		"version 1": {map[string]string{
			"cpu.cfs_quota_us": "75000\n", "cpu.cfs_period_us": "50000\n",
			"cpu.stat": counts + "throttled_time 2000000000\nnr_bursts 0\n",
		}, limited},
		"version 2": {map[string]string{
			"cpu.max": "150000 100000\n", "cpu.stat": "usage_usec 7\n" + counts + "throttled_usec 2000000\n",
		}, limited},
		"version 1, no limit": {files: map[string]string{"cpu.cfs_quota_us": "-1\n", "cpu.cfs_period_us": "100000\n"}},
		"version 2, no limit": {files: map[string]string{"cpu.max": "max 100000\n", "cpu.stat": counts}},
		"no controller":       {},
	} {
		got, ok := readQuota("/g", func(file string) string { return c.files[path.Base(file)] })
		if got != c.want || ok != (c.want != Quota{}) {
			t.Errorf("%s: got %+v and %v, want %+v", name, got, ok, c.want)
		}
	}
}
