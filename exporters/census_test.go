package exporters_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/prometheus/common/expfmt"

	"github.com/vtdiag/vtdiag/events"
)

// samples returns the lines of a scrape that are no comments.
func samples(t *testing.T, watch events.WatchStats) string {
	t.Helper()
	var text strings.Builder
	collector := fixed(events.Stats{Watch: &watch})
	var names []string
	for name := range gather(t, collector) {
		names = append(names, name)
	}
	scrape, err := testutil.CollectAndFormat(collector, expfmt.TypeTextPlain, names...)
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(scrape)) {
		if !strings.HasPrefix(line, "#") {
			text.WriteString(line)
		}
	}
	return text.String()
}

func TestACensusIsExportedWithItsAge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		census := &events.CensusStats{
			Time: time.Now(), Interval: 5 * time.Second, OldestLockWait: time.Minute, Throttled: new(0.25),
			Waits: []events.WaitStats{
				{Kind: "mutex", Site: "main.pay", Tasks: 30}, {Kind: "receive", Site: "main.pay", Tasks: 2},
			},
			Pools: []events.PoolStats{
				{Kind: "HikariCP", Name: "orders", Size: 10, InUse: 9, Waiting: 7},
				{Kind: "Semaphore", Name: "Mail.send", Waiting: 3},
			},
		}
		time.Sleep(3 * time.Second)
		const want = `vtdiag_census_age_seconds 3
vtdiag_census_interval_seconds 5
vtdiag_cpu_throttled_ratio 0.25
vtdiag_events_dropped_total 0
vtdiag_lock_wait_oldest_seconds 60
vtdiag_pin_oldest_seconds 0
vtdiag_poll_interval_seconds 0
vtdiag_pool_in_use{kind="HikariCP",pool="orders"} 9
vtdiag_pool_size{kind="HikariCP",pool="orders"} 10
vtdiag_pool_waiting{kind="HikariCP",pool="orders"} 7
vtdiag_pool_waiting{kind="Semaphore",pool="Mail.send"} 3
vtdiag_waiting_tasks{kind="mutex",site="main.pay"} 30
vtdiag_waiting_tasks{kind="receive",site="main.pay"} 2
`
		if got := samples(t, events.WatchStats{Census: census}); got != want {
			t.Errorf("got\n%swant\n%s", got, want)
		}
	})
}

func TestWhatACensusHasNotSeenIsAbsent(t *testing.T) {
	if got := samples(t, events.WatchStats{}); strings.Contains(got, "census") || strings.Contains(got, "lock_wait") {
		t.Errorf("before the first census, got\n%s", got)
	}
	got := samples(t, events.WatchStats{Census: &events.CensusStats{Time: time.Now()}})
	if strings.Contains(got, "throttled") || !strings.Contains(got, "vtdiag_lock_wait_oldest_seconds 0\n") {
		t.Errorf("without a quota or a wait, got\n%s", got)
	}
}

func TestNamesFromACensusAreMadeSafe(t *testing.T) {
	var census events.CensusStats
	for _, name := range []string{"\xff", "\xfe", strings.Repeat("x", 1000) + "a", strings.Repeat("x", 1000) + "b"} {
		census.Waits = append(census.Waits, events.WaitStats{Kind: "mutex", Site: name})
		census.Pools = append(census.Pools, events.PoolStats{Kind: "HikariCP", Name: name})
	}
	got := samples(t, events.WatchStats{Census: &census})
	if strings.Count(got, "site=") != 4 || strings.Count(got, "pool=") != 4 ||
		strings.Contains(got, strings.Repeat("x", 256)) {
		t.Errorf("want four short names of each, got\n%s", got)
	}
}
