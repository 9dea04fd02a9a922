package server

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/exporters"
	"github.com/vtdiag/vtdiag/internal/render/printable"
	"github.com/vtdiag/vtdiag/internal/target"
	"github.com/vtdiag/vtdiag/internal/watch"
)

// startupTime is how long a new watch may take before its process counts as down.
const startupTime = 5 * time.Second

// A watched is a process that the server watches.
type watched struct {
	pid            int
	container, pod string
	since          time.Time
	watch.Watch
	dumps http.Handler
}

// watch serves process pid until it ends or ctx is done.
func (s *server) watch(ctx context.Context, pid int) {
	t := &watched{pid: pid, since: time.Now(), dumps: s.dumps.Handler(pid)}
	t.container, t.pod = target.Container(pid)
	s.mu.Lock()
	_, twice := s.watched[pid]
	if !twice {
		s.watched[pid] = t
	}
	s.mu.Unlock()
	if twice {
		return
	}

	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.watched, pid)
	}()

	defer t.Listen(watch.Listener{Note: s.Note})()
	defer s.evidence.Keep(ctx, &t.Watch)()
	opts := s.Watching
	opts.Pool = &s.pool
	if err := t.Run(ctx, target.Retried(pid), opts); err != nil {
		t.Tell(fmt.Sprint("no longer watching ", err))
	} else if ctx.Err() == nil && len(s.PIDs) > 0 {
		t.Tell(fmt.Sprintf("process %d has ended", pid))
	}
}

func (s *server) setDenied(n int) { s.denied.Store(int64(n)) }

// all returns the watched processes in order of pid.
func (s *server) all() []*watched {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedFunc(maps.Values(s.watched), func(a, b *watched) int { return a.pid - b.pid })
}

// nameOf stays the same when the executable is replaced by an upgrade.
func nameOf(p dump.Process) string {
	_, name := path.Split(strings.TrimSuffix(p.Executable, " (deleted)"))
	return printable.Label(name)
}

var (
	upDesc     = prometheus.NewDesc("vtdiag_target_up", "1 if the process can be read, 0 if that fails or hangs.", nil, nil)
	deniedDesc = prometheus.NewDesc("vtdiag_processes_denied", "Processes that serve -all has no permission to look at.", nil, nil)
	infoDesc   = prometheus.NewDesc("vtdiag_target_info", "The runtime of the process, and a JVM's main class or jar.",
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
