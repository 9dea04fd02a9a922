//go:build linux

package e2e

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// A served is a running vtdiag serve.
type served struct {
	background
	url    string
	client *http.Client
}

func serve(t *testing.T, args ...string) served {
	t.Helper()
	return awaitServer(t, vtdiag(t, append([]string{"serve", "-listen", "127.0.0.1:0"}, args...)...))
}

func awaitServer(t *testing.T, cmd *exec.Cmd) served {
	t.Helper()
	b := inBackground(t, cmd)
	b.await(t, "listening on")
	return served{b, regexp.MustCompile(`https?://\S+`).FindString(readFile(t, b.log)), http.DefaultClient}
}

// get returns the status and body of a page. edits change the request.
func (s served) get(t *testing.T, path string, edits ...func(*http.Request)) (int, string) {
	t.Helper()
	req, err := http.NewRequestWithContext(context.WithoutCancel(t.Context()), http.MethodGet, s.url+path, nil)
	check(t, err)
	for _, edit := range edits {
		edit(req)
	}
	resp, err := s.client.Do(req)
	check(t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	check(t, err)
	return resp.StatusCode, string(body)
}

func (s served) page(t *testing.T, path string) string {
	t.Helper()
	status, body := s.get(t, path)
	if status != http.StatusOK {
		t.Fatalf("GET %s: %d %s", path, status, body)
	}
	return body
}

// awaitMetric returns the first scrape with a line that matches pattern.
func (s served) awaitMetric(t *testing.T, pattern string) (scrape string) {
	t.Helper()
	line := regexp.MustCompile("(?m)^" + pattern + "$")
	testtarget.Await(t, pattern, func() bool {
		scrape = s.page(t, "/metrics")
		return line.MatchString(scrape)
	})
	return scrape
}

func TestServeExportsEachTargetUntilItEnds(t *testing.T) {
	t.Parallel()
	quiet, hostile := start(t, "pinned", "3"), start(t, "hostile", t.TempDir())
	s := serve(t, pid(quiet), pid(hostile))

	const hotspot = `vtdiag_findings{kind="pin-hotspot",pid="%d",process="target",severity="info",site="%s"} 1`
	s.awaitMetric(t, fmt.Sprintf(hotspot, hostile.PID, "main.openFIFO"))
	labels := `pid="` + pid(quiet) + `",process="target"`
	scrape := s.awaitMetric(t, `vtdiag_carriers{`+labels+`,state="syscall"} 3`)
	wantPhrases(t, "the scrape", scrape,
		`vtdiag_target_up{`+labels+"} 1\n", `vtdiag_thread_limit{`+labels+"} ",
		`vtdiag_pins_total{`+labels+`,reason="syscall",site="main.readEmptyPipe"} 3`+"\n",
		fmt.Sprintf("vtdiag_threads{%s} %d\n", labels, len(quiet.ThreadStates(t))))
	if strings.Contains(scrape, "vtdiag_task_duration_seconds") {
		t.Error("the scrape has counters that only the process itself can know")
	}
	wantEqual(t, "pins in the dump", decode(t, s.page(t, "/dump/"+pid(quiet)+"?format=json&all")).Summary.Pinned, 3)
	wantOnlyText(t, s.page(t, "/dump/"+pid(hostile)))
	wantPhrases(t, "the index", s.page(t, "/"), "dump/"+pid(quiet), "pin-hotspot")

	quiet.Stop(t)
	testtarget.Await(t, "its series to go", func() bool { return !strings.Contains(s.page(t, "/metrics"), labels) })
	testtarget.Await(t, "its dump to go", func() bool {
		status, _ := s.get(t, "/dump/"+pid(quiet))
		return status == http.StatusNotFound
	})
	wantEqual(t, "health", s.page(t, "/healthz"), "ok\n")
	wantPhrases(t, "the log", s.interrupt(t), "process "+pid(quiet)+" has ended")
}

func TestServeAllFindsNewProcessesThatMatch(t *testing.T) {
	t.Parallel()
	binary := copyBinary(t, testtarget.Build(t, testtarget.Options{}))
	hostileName := filepath.Join(filepath.Dir(binary), "a\xff<b>")
	check(t, os.Symlink(hostileName, binary+"-link"))
	check(t, os.Rename(binary, hostileName))
	first := testtarget.StartUnder(t, isolated(t, hostileName, "idle"))
	s := awaitServer(t, beside(t, first, testtarget.CLI(t), "serve", "-listen", "127.0.0.1:0", "-all", "-match", "pinned"))
	// The shell lasts for more than a scan of the machine, so it is seen before it becomes the target.
	testtarget.StartUnder(t, beside(t, first, "sh", "-c", `sleep 2.5; exec "$0" pinned 2`, binary+"-link"))

	scrape := s.awaitMetric(t, `vtdiag_pinned_tasks{pid="\d+",process="a.*xff<b>~.*} 2`)
	wantPhrases(t, "the scrape", scrape, "vtdiag_processes_denied 0\n")
	wantEqual(t, "targets", strings.Count(scrape, "\nvtdiag_target_up{"), 1)
	wantPhrases(t, "the index", s.page(t, "/"), "&lt;b&gt;")
}

func TestDumpsGoOnlyToLocalOrAuthenticatedClients(t *testing.T) {
	t.Parallel()
	p := start(t, "idle")
	rebound := func(r *http.Request) { r.Host = "attacker.example" }
	proxied := func(r *http.Request) { r.Header.Set("X-Forwarded-For", "192.0.2.1") }
	login := func(password string) func(*http.Request) {
		return func(r *http.Request) { r.SetBasicAuth("oncall", password) }
	}
	want := func(s served, path string, status int, edits ...func(*http.Request)) {
		t.Helper()
		got, _ := s.get(t, path, edits...)
		wantEqual(t, "the status of "+path, got, status)
	}
	dump := "/dump/" + pid(p)

	open := serve(t, pid(p))
	open.awaitMetric(t, "vtdiag_target_up.* 1")
	want(open, dump, http.StatusOK)
	want(open, dump+"?format=xml", http.StatusBadRequest)
	want(open, dump, http.StatusForbidden, rebound)
	want(open, dump, http.StatusForbidden, proxied)
	want(open, dump, http.StatusForbidden, rebound, login("sesame"))
	want(open, "/metrics", http.StatusOK, rebound)

	config, client := secureConfig(t)
	secure := serve(t, pid(p), "-web-config", config)
	secure.client = client
	wantPhrases(t, "the address", secure.url, "https://")
	want(secure, "/metrics", http.StatusUnauthorized)
	want(secure, dump, http.StatusUnauthorized, login("wrong"))
	want(secure, dump, http.StatusOK, rebound, login("sesame"))
}

// secureConfig returns a web config with TLS and a user whose password is "sesame", and a client that trusts it.
func secureConfig(t *testing.T) (path string, client *http.Client) {
	t.Helper()
	// This server is made only for its certificate, which is valid for loopback.
	server := httptest.NewTLSServer(nil)
	server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	check(t, err)
	path = filepath.Join(t.TempDir(), "web.yml")
	config := fmt.Appendf(nil, "tls_server_config: {cert: %q, key: %q}\nbasic_auth_users: {oncall: %q}\n",
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
		"$2a$04$JqD/uaN/2hAnNjXakX4cdeW4QnFevPrIzn64V2H89N68pMSTmSrYq")
	check(t, os.WriteFile(path, config, 0o600))
	return path, server.Client()
}

func TestAFloodOfDumpRequestsIsShed(t *testing.T) {
	t.Parallel()
	p := start(t, "pinned", "1500")
	s := serve(t, pid(p))
	s.awaitMetric(t, "vtdiag_target_up.* 1")
	var mu sync.Mutex
	var wg sync.WaitGroup
	statuses := map[int]int{}
	for range 100 {
		wg.Go(func() {
			status, _ := s.get(t, "/dump/"+pid(p))
			mu.Lock()
			defer mu.Unlock()
			statuses[status]++
		})
	}
	wg.Wait()
	if len(statuses) != 2 || statuses[http.StatusOK] < 16 || statuses[http.StatusTooManyRequests] == 0 {
		t.Errorf("got the statuses %v, want some served and the rest refused", statuses)
	}
}

func TestServeRefusesBadInputInOneLine(t *testing.T) {
	t.Parallel()
	p := start(t, "idle")
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer taken.Close()
	config := filepath.Join(t.TempDir(), "web.yml")
	check(t, os.WriteFile(config, []byte("basic_auth_user: {}\nother: 1\n"), 0o600))

	run(t, vtdiag(t, "serve", pid(p), "-listen", taken.Addr().String())).wantError(t, statusFailed, "in use", "-listen")
	run(t, vtdiag(t, "serve", pid(p), "-web-config", config)).wantError(t, statusFailed, config, "basic_auth_user")
	run(t, vtdiag(t, "serve", pid(p), "2147483647")).wantError(t, statusFailed, "no such process")
	run(t, vtdiag(t, "serve")).wantError(t, statusUsage, "pids or -all")
	run(t, vtdiag(t, "serve", pid(p), "-match", "x")).wantError(t, statusUsage, "needs -all")
}
