package server

import (
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/exporters"
	"github.com/vtdiag/vtdiag/internal/render/printable"
)

// startupTime is how long a new watch may take before its process counts as down.
const startupTime = 5 * time.Second

// nameOf returns the name of a process's executable. It stays the same when an upgrade replaces the file.
func nameOf(p dump.Process) string {
	_, name := path.Split(strings.TrimSuffix(p.Executable, " (deleted)"))
	return printable.Label(name)
}

var (
	upDesc = prometheus.NewDesc("vtdiag_target_up",
		"1 if the process can be read, 0 if that fails or hangs.", nil, nil)
	deniedDesc = prometheus.NewDesc("vtdiag_processes_denied",
		"Processes that serve -all has no permission to look at.", nil, nil)
	infoDesc = prometheus.NewDesc("vtdiag_target_info",
		"The runtime of the process, and a JVM's main class or jar.",
		[]string{"runtime", "runtime_version", "main"}, nil)
)

// Describe describes nothing, since the processes come and go.
func (*server) Describe(chan<- *prometheus.Desc) {}

// Collect reads only counters, so that no process can hold it up.
func (s *server) Collect(ch chan<- prometheus.Metric) {
	if len(s.PIDs) == 0 {
		ch <- prometheus.MustNewConstMetric(deniedDesc, prometheus.GaugeValue, float64(s.denied.Load()))
	}
	for _, t := range s.all() {
		stats, process := t.Stats(), t.Process()
		if stats.Watch == nil && time.Since(t.since) < startupTime {
			continue
		}
		labels := prometheus.Labels{"pid": strconv.Itoa(t.pid), "process": nameOf(process)}
		for name, value := range map[string]string{"container_id": t.container, "pod_uid": t.pod} {
			if value != "" {
				labels[name] = value
			}
		}
		prometheus.WrapCollectorWith(labels, prometheus.CollectorFunc(func(ch chan<- prometheus.Metric) {
			up := 0.0
			if stats.Watch != nil {
				up = 1
			}
			ch <- prometheus.MustNewConstMetric(upDesc, prometheus.GaugeValue, up)
			ch <- prometheus.MustNewConstMetric(infoDesc, prometheus.GaugeValue, 1,
				string(process.Runtime), printable.Label(process.RuntimeVersion), printable.Label(process.Main))
			exporters.NewCollector(func() events.Stats { return stats }).Collect(ch)
		})).Collect(ch)
	}
}
