//go:build linux

package e2e

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// scrapeTimeout is far less than the minutes for which the server lets a connection idle.
const scrapeTimeout = 30 * time.Second

func TestIdleClientsCostNoPinsAndLockOutNoScrape(t *testing.T) {
	t.Parallel()
	p := start(t, "idle")
	s := awaitServer(t, command(t, "prlimit", "--nofile=256",
		testtarget.CLI(t), "serve", "-listen", "127.0.0.1:0", pid(p)))
	s.client = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	s.awaitMetric(t, "vtdiag_target_up.* 1")
	// A client may be silent, stop within a header, or keep its connection after a request, as most do for minutes.
	const request = "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"
	for i := range 300 {
		conn, err := net.Dial("tcp", strings.TrimPrefix(s.url, "http://"))
		check(t, err)
		defer conn.Close()
		sent := request
		if i < 20 {
			sent = request[:i]
		}
		_, err = fmt.Fprint(conn, sent)
		check(t, err)
	}
	for range 60 {
		p.PinControl(t)
	}
	s.client.Timeout = scrapeTimeout
	scrape := s.awaitMetric(t, `vtdiag_pins_total{.*site="`+testtarget.ControlSite+`"} 60`)
	wantEqual(t, "target_up", metricSum(t, scrape, "vtdiag_target_up", ""), 1)
	s.awaitMetric(t, `process_open_fds \d\d`) // That leaves most of the 256 free.
}

func TestServeSaysWhenItCouldNotLook(t *testing.T) {
	t.Parallel()
	p := start(t, "idle")
	s := serve(t, pid(p))
	s.client = &http.Client{Transport: new(http.Transport)} // It keeps its connection, since no other will be accepted.
	s.awaitMetric(t, "vtdiag_target_up.* 1")
	server := s.cmd.Process

	var limit unix.Rlimit
	check(t, unix.Prlimit(server.Pid, unix.RLIMIT_NOFILE, nil, &limit))
	check(t, unix.Prlimit(server.Pid, unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 3, Max: limit.Max}, nil))
	p.PinControl(t)
	scrape := s.awaitMetric(t, `vtdiag_target_error{cause=".*too many open files.* 1`)
	wantPhrases(t, "the scrape", scrape, `vtdiag_target_up{pid="`+pid(p)+`",process="target"} 0`)
	check(t, unix.Prlimit(server.Pid, unix.RLIMIT_NOFILE, &limit, nil))
	s.awaitMetric(t, `vtdiag_pinned_tasks{.*site="`+testtarget.ControlSite+`"} 1`)
	s.awaitMetric(t, "vtdiag_target_up.* 1")

	check(t, server.Signal(unix.SIGSTOP))
	time.Sleep(1500 * time.Millisecond)
	check(t, server.Signal(unix.SIGCONT))
	s.awaitMetric(t, `vtdiag_target_gap_seconds_total{.*} [1-9].*`)
}

func TestServeAndPsKeepAProcessThatIsTooOld(t *testing.T) {
	t.Parallel()
	oldToolchain := testtarget.TooOldToolchain(t)
	oldBinary := testtarget.Build(t, testtarget.Options{Toolchain: oldToolchain})
	sound, old := start(t, "pinned", "3"), testtarget.StartUnder(t, isolated(t, oldBinary, "idle"))
	const cause = "rebuild it with go1.21"

	s := serve(t, pid(sound), pid(old))
	s.awaitMetric(t, `vtdiag_pins_total{pid="`+pid(sound)+`".* 3`)
	scrape := s.awaitMetric(t, `vtdiag_target_error{cause=".*`+cause+`.*",pid="`+pid(old)+`",process="target"} 1`)
	wantPhrases(t, "the scrape", scrape, `vtdiag_target_up{pid="`+pid(old)+`",process="target"} 0`+"\n")
	wantPhrases(t, "the index", s.page(t, "/"), cause)
	s.await(t, cause)
	run(t, vtdiag(t, "serve", "-listen", "127.0.0.1:0", pid(old))).wantError(t, statusFailed, cause)

	wantPhrases(t, "the list", run(t, beside(t, old, testtarget.CLI(t), "ps")).output(t), "\n1 ", oldBinary, cause)
}

func TestServeKeepsAProcessThatItMayNotReadUntilItEnds(t *testing.T) {
	t.Parallel()
	binary := copyBinary(t, testtarget.Build(t, testtarget.Options{}))
	own, foreign := startWithIDs(t, asOwner, binary, "idle"), start(t, "idle")
	s := awaitServer(t, command(t, "setpriv", asOwner[0], asOwner[1], "--clear-groups",
		copyBinary(t, testtarget.CLI(t)), "serve", "-listen", "127.0.0.1:0", pid(foreign), pid(own)))
	s.awaitMetric(t, `vtdiag_target_up{pid="`+pid(own)+`".* 1`)
	s.awaitMetric(t, `vtdiag_target_error{cause="no permission.*",pid="`+pid(foreign)+`",process="target"} 1`)
	foreign.Stop(t)
	s.await(t, "process "+pid(foreign)+" has ended")
}
