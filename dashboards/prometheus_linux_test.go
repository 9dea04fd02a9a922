package dashboards_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// startServer runs a program until the test ends, and returns the address that
// the pattern's group finds in its stderr.
func startServer(t *testing.T, pattern, binary string, args ...string) string {
	t.Helper()
	stderr, err := os.Create(filepath.Join(t.TempDir(), "stderr"))
	check(t, err)
	defer stderr.Close()
	cmd := exec.CommandContext(t.Context(), binary, args...)
	cmd.Stderr = stderr
	check(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Wait() // the context has killed it
		if t.Failed() {
			t.Logf("%s ended its stderr with:\n%s", binary, tail(readFile(t, stderr.Name())))
		}
	})
	announcement := regexp.MustCompile(pattern)
	var match []string
	testtarget.Await(t, binary+" to listen", func() bool {
		match = announcement.FindStringSubmatch(readFile(t, stderr.Name()))
		return match != nil
	})
	return match[1]
}

// startServe returns the address of a vtdiag serve with further arguments.
func startServe(t *testing.T, cli string, args ...string) string {
	t.Helper()
	args = append([]string{"serve", "-listen", "127.0.0.1:0"}, args...)
	return startServer(t, `listening on http://(\S+)\s`, cli, args...)
}

// checkMetrics has promtool lint what an exporter serves.
func checkMetrics(t *testing.T, address string) {
	t.Helper()
	promtool(t, bytes.NewReader(testtarget.Get(t, "http://"+address+"/metrics")), "check", "metrics")
}

// await is like [testtarget.Await] for what takes a minute or more, as an alert does.
// Its limit only turns a hang into a failure.
func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for limit := time.Now().Add(5 * time.Minute); !done(); time.Sleep(time.Second) {
		if time.Now().After(limit) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func tail(text string) string { return text[max(0, len(text)-500):] }

// A prometheus is the address of a running server.
type prometheus string

// startPrometheus scrapes each job's address every second, and evaluates the
// alert rules as they ship.
func startPrometheus(t *testing.T, jobs map[string]string, flags ...string) prometheus {
	t.Helper()
	rules, err := filepath.Abs("alerts.yml")
	check(t, err)
	config := fmt.Sprintf("global: {scrape_interval: 1s}\nrule_files: [%q]\nscrape_configs:\n", rules)
	for job, address := range jobs {
		config += fmt.Sprintf("- {job_name: %q, static_configs: [{targets: [%q]}]}\n", job, address)
	}
	dir := t.TempDir()
	path := filepath.Join(dir, "prometheus.yml")
	check(t, os.WriteFile(path, []byte(config), 0o600))
	flags = append(flags, "--config.file="+path, "--storage.tsdb.path="+filepath.Join(dir, "data"),
		"--web.listen-address=127.0.0.1:0")
	server := prometheus(startServer(t, `msg="Listening on".*address=(\S+)\s`, program(t, "prometheus"), flags...))
	testtarget.Await(t, "Prometheus to be ready", server.ready)
	return server
}

// ready asks, because the log says "ready" and "listening" in either order.
func (p prometheus) ready() bool {
	response, err := http.Get("http://" + string(p) + "/-/ready")
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}

// await returns once a query has a result.
func (p prometheus) await(t *testing.T, expr string) {
	t.Helper()
	await(t, expr, func() bool { return len(p.query(t, expr, time.Now())) > 0 })
}

type sample struct {
	labels map[string]string
	value  float64
}

func (p prometheus) query(t *testing.T, expr string, at time.Time) []sample {
	t.Helper()
	var answer struct {
		Data struct {
			Result []struct {
				Metric map[string]string
				Value  [2]json.RawMessage // the time, and the value as a string
			}
		}
	}
	parameters := url.Values{"query": {expr}, "time": {at.Format(time.RFC3339Nano)}}
	check(t, json.Unmarshal(testtarget.Get(t, "http://"+string(p)+"/api/v1/query?"+parameters.Encode()), &answer))
	var samples []sample
	for _, result := range answer.Data.Result {
		var text string
		check(t, json.Unmarshal(result.Value[1], &text))
		value, err := strconv.ParseFloat(text, 64)
		check(t, err)
		samples = append(samples, sample{result.Metric, value})
	}
	return samples
}
