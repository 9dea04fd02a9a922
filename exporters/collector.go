// Package exporters shows a process's tasks, pins and threads to Prometheus,
// and its dump over HTTP:
//
//	var a agent.Agent
//	prometheus.MustRegister(exporters.NewCollector(a.Stats))
//	go a.Run(ctx)
package exporters

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/render/printable"
)

// NewCollector returns a collector that calls stats once for each scrape. What
// the process cannot supply is absent, not zero.
func NewCollector(stats func() events.Stats) prometheus.Collector { return collector(stats) }

type collector func() events.Stats

func (collector) Describe(ch chan<- *prometheus.Desc) {
	for m := range metric(len(definitions)) {
		ch <- m.desc()
	}
}

func (c collector) Collect(ch chan<- prometheus.Metric) {
	stats, out := c(), sink(ch)
	out.counter(eventsDropped, stats.Dropped)
	for i := range stats.Tasks {
		out.task(&stats.Tasks[i])
	}
	for i := range stats.Limiters {
		out.limiter(&stats.Limiters[i])
	}
	for _, s := range stats.Sites {
		labels := []string{string(s.Reason), printable.Label(s.Site)}
		out.counter(pins, s.Pins, labels...)
		if stats.Watch != nil {
			out.gauge(pinnedTasks, float64(s.Pinned), labels...)
		}
	}
	for reason, durations := range stats.PinDurations {
		out.histogram(pinDuration, &durations, string(reason))
	}
	for state, seconds := range stats.CarrierSeconds {
		out.value(carrierSeconds, prometheus.CounterValue, seconds, string(state))
	}
	if stats.Watch != nil {
		out.watch(stats.Watch)
	}
}

// A sink receives the metrics of one scrape.
type sink chan<- prometheus.Metric

func (out sink) task(t *events.TaskStats) {
	name := printable.Label(t.Name)
	for reason, n := range t.SubmitFailed {
		out.counter(submitFailed, n, name, string(reason))
	}
	if t.Ended == nil {
		return
	}
	out.counter(tasksStarted, t.Started, name)
	if !t.Untimed {
		out.histogram(taskDuration, &t.Duration, name)
	}
	for outcome, n := range t.Ended {
		out.counter(tasksEnded, n, name, string(outcome))
	}
}

func (out sink) limiter(l *events.LimiterStats) {
	name := printable.Label(l.Name)
	out.gauge(limiterLimit, float64(l.Limit), name)
	out.gauge(limiterInUse, float64(l.InUse), name)
	out.gauge(limiterWaiting, float64(l.Waiting), name)
	out.histogram(limiterWait, &l.Wait, name)
}

func (out sink) watch(w *events.WatchStats) {
	out.gauge(pollInterval, w.Interval.Seconds())
	out.gauge(oldestPin, w.OldestPin.Seconds())
	for m, n := range map[metric]int{
		threads: w.Threads, threadLimit: w.Limit.Max, threadLimitUsed: w.Limit.Used,
		parallelism: w.Parallelism,
	} {
		if n > 0 {
			out.gauge(m, float64(n))
		}
	}
	// A JVM may have no task at all. That is a count and not its absence if the started ones are known too.
	if w.Tasks > 0 || w.Started > 0 {
		out.gauge(tasks, float64(w.Tasks))
	}
	if w.Queued != nil {
		out.gauge(queued, float64(*w.Queued))
	}
	for state, n := range w.Carriers {
		out.gauge(carriers, float64(n), string(state))
	}
	for _, f := range w.Findings {
		out.gauge(findings, 1, f.Kind, f.Severity, printable.Label(f.Site))
	}
	if w.Census != nil {
		out.census(w.Census)
	}
}

func (out sink) counter(m metric, n uint64, labels ...string) {
	out.value(m, prometheus.CounterValue, float64(n), labels...)
}

func (out sink) gauge(m metric, value float64, labels ...string) {
	out.value(m, prometheus.GaugeValue, value, labels...)
}

func (out sink) value(m metric, kind prometheus.ValueType, value float64, labels ...string) {
	sample, err := prometheus.NewConstMetric(m.desc(), kind, value, labels...)
	out.send(m, sample, err)
}

func (out sink) histogram(m metric, h *events.Histogram, labels ...string) {
	sample, err := newHistogram(m.desc(), h, labels)
	out.send(m, sample, err)
}

// send sends a sample of m, or the error that came in its place.
func (out sink) send(m metric, sample prometheus.Metric, err error) {
	if err != nil {
		sample = prometheus.NewInvalidMetric(m.desc(), err)
	}
	out <- sample
}
