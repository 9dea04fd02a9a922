package diagnose_test

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/diagnose"
)

// computing returns tasks that run in one function.
func computing(function string, ids ...uint64) (tasks []dump.Task) {
	for _, id := range ids {
		frame := events.Frame{Function: function, File: "/src/App.java", Line: 9, Kind: events.AppFrame}
		tasks = append(tasks, dump.Task{ID: id, Mounted: true, Stack: events.Stack{frame}})
	}
	return tasks
}

func TestHogsAreBlamedWhileTheyStillHoldUpOthers(t *testing.T) {
	for name, c := range map[string]struct {
		tasks  []dump.Task
		hogs   []uint64
		queued int
		want   []string
	}{
		"two hogs": {computing("App.crunch", 7, 8), []uint64{7, 8}, 50,
			[]string{"warning cpu-starvation App.crunch, culprits 2, affected 50"}},
		"a hog and a pin": {append(computing("App.crunch", 7), pinned(1, events.Native, "App.call")...), []uint64{7}, 3,
			[]string{"warning cpu-starvation App.crunch, culprits 1, affected 3"}},
		"busy but moving":    {computing("App.crunch", 7, 8), nil, 50, nil},
		"one has just ended": {computing("App.crunch", 7, 9), []uint64{7, 8}, 50, nil},
		"the queue is empty": {computing("App.crunch", 7, 8), []uint64{7, 8}, 0, nil},
	} {
		d := &dump.Dump{
			Interval: time.Second, Tasks: c.tasks, CPU: &dump.CPU{Hogs: c.hogs},
			Summary: dump.Summary{MaxCarriers: 2, Queued: &c.queued},
		}
		diagnose.Snapshot(d)
		if diff := cmp.Diff(c.want, describe(d)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

// throttled returns the diagnosed dump of a Go program that uses all of a quota of half a CPU.
func throttled(periods, throttledPeriods int, lost time.Duration) *dump.Dump {
	d := &dump.Dump{
		Process: dump.Process{Runtime: dump.Go}, Summary: dump.Summary{Parallelism: 16}, Tasks: computing("main.hash", 1),
		CPU: &dump.CPU{Quota: &dump.Quota{
			Cgroup: "/sys/fs/cgroup/shop", Cores: 0.5, Window: time.Second, Used: time.Second / 2,
			Periods: periods, ThrottledPeriods: throttledPeriods, Throttled: lost,
		}},
	}
	diagnose.Snapshot(d)
	return d
}

func TestThrottlingIsAWarningIfItIsFrequentAndLong(t *testing.T) {
	for _, c := range []struct {
		periods, throttled int
		lost               time.Duration
		want               string
	}{
		{10, 0, 0, ""},
		{10, 4, time.Second, "info cpu-starvation"},
		{10, 5, time.Second, "warning cpu-starvation"},
		{2, 2, time.Second, "info cpu-starvation"},
		{10, 10, 99 * time.Millisecond, "info cpu-starvation"},
		{10, 10, 100 * time.Millisecond, "warning cpu-starvation"},
	} {
		if got := headlines(throttled(c.periods, c.throttled, c.lost)); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestThrottlingNamesTheQuotaAndBlamesNoTask(t *testing.T) {
	const want = "The cgroup /sys/fs/cgroup/shop has a quota of 0.5 CPUs, and was throttled in 9 of 10 periods " +
		"within 1s. This process used 100% of the quota, and has 1 running task in main.hash (App.java:9)."
	got := throttled(10, 9, time.Second).Findings[0]
	if got.Message != want || got.Culprits != nil || !strings.Contains(got.Remedy, "GOMAXPROCS is 16") {
		t.Errorf("got %+v", got)
	}
}
