package server

import (
	"path"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/exporters"
	"github.com/vtdiag/vtdiag/internal/render/printable"
)

// nameOf returns the name of a process's executable. It stays the same when an upgrade replaces the file.
func nameOf(p dump.Process) string {
	_, name := path.Split(strings.TrimSuffix(p.Executable, " (deleted)"))
	return printable.Label(name)
}

var (
	upDesc = prometheus.NewDesc("vtdiag_target_up",
		"1 if the process can be read, 0 if that fails or hangs.", nil, nil)
	errorDesc = prometheus.NewDesc("vtdiag_target_error",
		"1 while the process cannot be read, with the cause.", []string{"cause"}, nil)
	gapsDesc = prometheus.NewDesc("vtdiag_target_gap_seconds_total",
		"Time in which the process was not polled, because vtdiag was stopped or starved of CPU.", nil, nil)
	missesDesc = prometheus.NewDesc("vtdiag_target_misses_total",
		"Times that a waiting task could not be read, and so may be a pin that was not counted.", nil, nil)
	deniedDesc = prometheus.NewDesc("vtdiag_processes_denied",
		"Processes that serve -all has no permission to look at.", nil, nil)
	infoDesc = prometheus.NewDesc("vtdiag_target_info",
		"The runtime of the process, a JVM's main class or jar, and the systemd unit.",
		[]string{"runtime", "runtime_version", "main", "unit"}, nil)
)

// Describe describes nothing, since the processes come and go.
func (*server) Describe(chan<- *prometheus.Desc) {}

// Collect reads only counters, so that no process can hold it up.
func (s *server) Collect(ch chan<- prometheus.Metric) {
	if len(s.PIDs) == 0 {
		ch <- prometheus.MustNewConstMetric(deniedDesc, prometheus.GaugeValue, float64(s.denied.Load()))
	}
	for _, t := range s.all() {
		status := t.turnover.count(t.status)
		if status.isStarting() {
			continue
		}
		labels := prometheus.Labels{"pid": strconv.Itoa(t.pid), "process": nameOf(status.process)}
		for name, value := range map[string]string{"container_id": t.container, "pod_uid": t.pod} {
			if value != "" {
				labels[name] = value
			}
		}
		prometheus.WrapCollectorWith(labels, prometheus.CollectorFunc(status.collect)).Collect(ch)
	}
}

func (s status) collect(ch chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		ch <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	if s.stats.Watch != nil {
		gauge(upDesc, 1)
	} else {
		gauge(upDesc, 0)
		gauge(errorDesc, 1, printable.Label(s.cause))
	}
	if p := s.process; p.Runtime != "" {
		gauge(infoDesc, 1,
			string(p.Runtime), printable.Label(p.RuntimeVersion), printable.Label(p.Main), printable.Label(s.unit))
		ch <- prometheus.MustNewConstMetric(gapsDesc, prometheus.CounterValue, s.coverage.Gaps.Total.Seconds())
		ch <- prometheus.MustNewConstMetric(missesDesc, prometheus.CounterValue, float64(s.coverage.Misses))
	}
	exporters.NewCollector(func() events.Stats { return s.stats }).Collect(ch)
}
