package exporters_test

import (
	"context"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	dto "github.com/prometheus/client_model/go"
	"pgregory.net/rapid"

	"github.com/vtdiag/vtdiag/agent"
	"github.com/vtdiag/vtdiag/agent/task"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/exporters"
)

func gather(t rapid.TB, c prometheus.Collector) map[string][]*dto.Metric {
	t.Helper()
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(c)
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	byName := map[string][]*dto.Metric{}
	for _, family := range families {
		byName[family.GetName()] = family.GetMetric()
	}
	return byName
}

func fixed(stats events.Stats) prometheus.Collector {
	return exporters.NewCollector(func() events.Stats { return stats })
}

func TestCountersStayExactWhileASubscriberDrops(t *testing.T) {
	const tasks, room = 5000, 10
	var a agent.Agent
	sub := a.Subscribe(events.Filter{Buffer: room})
	defer sub.Close()
	for range tasks {
		_ = task.Do(t.Context(), "counted", func(context.Context) error { return nil })
	}
	err := testutil.CollectAndCompare(exporters.NewCollector(a.Stats), strings.NewReader(fmt.Sprintf(`
# HELP vtdiag_tasks_started_total Tasks that have started.
# TYPE vtdiag_tasks_started_total counter
vtdiag_tasks_started_total{task="counted"} %d
# HELP vtdiag_events_dropped_total Events that slow subscribers have lost. Metrics are not affected.
# TYPE vtdiag_events_dropped_total counter
vtdiag_events_dropped_total %d
`, tasks, 2*tasks-room)), "vtdiag_tasks_started_total", "vtdiag_events_dropped_total")
	if err != nil {
		t.Error(err)
	}
}

func TestWhatIsUnknownIsAbsent(t *testing.T) {
	sites := []events.SiteStats{{Reason: events.Cgo, Site: "main.f", Pins: 1}}
	if got := gather(t, fixed(events.Stats{Sites: sites})); len(got) != 2 || got["vtdiag_pins_total"] == nil {
		t.Errorf("without a watch, got %v", got)
	}
	got := gather(t, fixed(events.Stats{Watch: &events.WatchStats{Tasks: 3}}))
	if got["vtdiag_threads"] != nil || got["vtdiag_thread_limit"] != nil || got["vtdiag_tasks"] == nil {
		t.Errorf("without a count of threads, got %v", got)
	}
}

func TestNoTasksIsACountOnceSomeHaveStarted(t *testing.T) {
	if got := gather(t, fixed(events.Stats{Watch: &events.WatchStats{}}))["vtdiag_tasks"]; got != nil {
		t.Errorf("without any count, got %v", got)
	}
	got := gather(t, fixed(events.Stats{Watch: &events.WatchStats{Started: 5}}))["vtdiag_tasks"]
	if len(got) != 1 || got[0].GetGauge().GetValue() != 0 {
		t.Errorf("after every task has ended, got %v", got)
	}
}

func TestAnyNamesGiveDistinctSeries(t *testing.T) {
	parts := []string{"a", "\xff", `\xff`, "\n", "é", strings.Repeat("é", 200)}
	name := rapid.Map(rapid.SliceOf(rapid.SampledFrom(parts)),
		func(parts []string) string { return strings.Join(parts, "") })
	rapid.Check(t, func(t *rapid.T) {
		var stats events.Stats
		for _, site := range rapid.SliceOfDistinct(name, rapid.ID).Draw(t, "sites") {
			stats.Sites = append(stats.Sites, events.SiteStats{Reason: events.Cgo, Site: site})
		}
		if got := gather(t, fixed(stats))["vtdiag_pins_total"]; len(got) != len(stats.Sites) {
			t.Fatalf("got %d series for %d sites", len(got), len(stats.Sites))
		}
	})
}

// client_golang's own histogram is the truth for both kinds of bucket.
func TestHistogramsMatchThoseOfClientGolang(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var ours events.Histogram
		theirs := prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "truth", Buckets: prometheus.ExponentialBuckets(math.Ldexp(1, -14), 2, 24),
			NativeHistogramBucketFactor: 1.2,
		})
		for _, n := range rapid.SliceOfN(rapid.Int64Range(1e3, int64(24*time.Hour)), 1, 50).Draw(t, "durations") {
			ours.Add(time.Duration(n))
			theirs.Observe(time.Duration(n).Seconds())
		}
		buckets := func(m *dto.Metric) (text string) {
			h := m.GetHistogram()
			for _, b := range h.GetBucket() {
				text += fmt.Sprintln(b.GetUpperBound(), b.GetCumulativeCount())
			}
			for _, span := range h.GetPositiveSpan() {
				text += fmt.Sprintln(span.GetOffset(), span.GetLength())
			}
			return fmt.Sprint(text, h.GetSchema(), h.GetSampleCount(), h.GetPositiveDelta())
		}
		got := gather(t, fixed(events.Stats{PinDurations: map[events.Reason]events.Histogram{events.Cgo: ours}}))
		want := buckets(gather(t, theirs)["truth"][0])
		if got := buckets(got["vtdiag_pin_duration_seconds"][0]); got != want {
			t.Fatalf("got\n%s\nwant\n%s", got, want)
		}
	})
}
