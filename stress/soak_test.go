//go:build stress && linux

package stress

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/pprof/profile"
	"github.com/prometheus/procfs"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// A server is a running vtdiag serve -all.
type server struct {
	cmd      *exec.Cmd
	url, log string
	requests int
}

func startServer(t *testing.T) *server {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	check(t, err)
	defer log.Close()
	s := &server{log: log.Name()}
	s.cmd = exec.CommandContext(t.Context(), testtarget.CLI(t),
		"serve", "-all", "-listen", "127.0.0.1:0", "-evidence", t.TempDir())
	s.cmd.Stderr = log
	check(t, s.cmd.Start())
	t.Cleanup(func() { _ = s.cmd.Wait() })
	testtarget.Await(t, "the server's address", func() bool {
		s.url = regexp.MustCompile(`http://\S+`).FindString(s.said(t))
		return s.url != ""
	})
	return s
}

func (s *server) said(t *testing.T) string {
	t.Helper()
	text, err := os.ReadFile(s.log)
	check(t, err)
	return string(text)
}

func (s *server) get(t *testing.T, path string) string {
	t.Helper()
	s.requests++
	return string(testtarget.Get(t, s.url+path))
}

// await scrapes until p is up, or has no series.
func (s *server) await(t *testing.T, p target, up bool) {
	t.Helper()
	label := fmt.Sprintf(`pid="%d"`, p.PID)
	isUp := regexp.MustCompile(`(?m)^vtdiag_target_up{.*` + label + `.*} 1$`)
	testtarget.Await(t, fmt.Sprintf("%s to have up=%t", label, up), func() bool {
		scrape := s.get(t, "/metrics")
		return up && isUp.MatchString(scrape) || !up && !strings.Contains(scrape, label)
	})
}

// awaitCensus scrapes until p's tasks have been counted, and p has the findings that it deserves.
func (s *server) awaitCensus(t *testing.T, p target) {
	t.Helper()
	series := []string{fmt.Sprintf(`vtdiag_census_age_seconds{.*pid="%d"`, p.PID)}
	for _, kind := range p.findings {
		series = append(series, fmt.Sprintf(`vtdiag_findings{kind="%s",.*pid="%d"`, kind, p.PID))
	}
	for _, pattern := range series {
		line := regexp.MustCompile("(?m)^" + pattern)
		testtarget.Await(t, pattern, func() bool { return line.MatchString(s.get(t, "/metrics")) })
	}
}

// use asks for everything that there is of p.
func (s *server) use(t *testing.T, p target) {
	t.Helper()
	s.await(t, p, true)
	s.awaitCensus(t, p)
	s.get(t, "/")
	s.get(t, fmt.Sprint("/dump/", p.PID))
	d, err := dump.ReadJSON(strings.NewReader(s.get(t, fmt.Sprint("/dump/", p.PID, "?all&format=json"))))
	check(t, err)
	if d.Process.PID != p.PID {
		t.Errorf("the dump of %d is of %d", p.PID, d.Process.PID)
	}
	_, err = profile.ParseData([]byte(s.get(t, fmt.Sprint("/profile/", p.PID, "?seconds=1"))))
	check(t, err)
	p.wantUnharmed(t)
}

// A gauge is something that the server must not gather.
type gauge struct {
	name string
	read func(procfs.Proc, procfs.ProcStat) (int, error)
	// slack is the rise that is noise.
	slack   int
	samples []int
}

func gauges() []*gauge {
	return []*gauge{
		{name: "resident kB", slack: 8 << 10, read: func(_ procfs.Proc, s procfs.ProcStat) (int, error) {
			return s.ResidentMemory() >> 10, nil
		}},
		{name: "descriptors", slack: 1, read: func(p procfs.Proc, _ procfs.ProcStat) (int, error) {
			return p.FileDescriptorsLen()
		}},
		{name: "threads", slack: 3, read: func(_ procfs.Proc, s procfs.ProcStat) (int, error) {
			return s.NumThreads, nil
		}},
	}
}

func (g *gauge) sample(t *testing.T, pid int) {
	t.Helper()
	proc, err := procfs.NewProc(pid)
	check(t, err)
	stat, err := proc.Stat()
	check(t, err)
	value, err := g.read(proc, stat)
	check(t, err)
	g.samples = append(g.samples, value)
}

// wantFlat compares the least values of the second and the last quarter. The
// first is for warming up, and a leak lifts the floor where a busy moment does not.
func (g *gauge) wantFlat(t *testing.T) {
	t.Helper()
	var floors [4]int
	for i := range floors {
		floors[i] = slices.Min(g.samples[i*len(g.samples)/4 : (i+1)*len(g.samples)/4])
	}
	t.Logf("%s: least in each quarter %d, most %d", g.name, floors, slices.Max(g.samples))
	if floors[3] > floors[1]+g.slack {
		t.Errorf("%s rose by more than %d: %d", g.name, g.slack, g.samples)
	}
}

// startResidents starts the targets that stay throughout the soak.
func startResidents(t *testing.T) []target {
	t.Helper()
	binary := testtarget.Build(t, testtarget.Options{})
	residents := []target{
		{Process: testtarget.Start(t, binary, "split")},
		{Process: testtarget.Start(t, binary, "hang-lock-order"), findings: []dump.FindingKind{dump.Deadlock}},
	}
	// These replace their classes and code all the time, which a watch must not go on remembering.
	for _, jdk := range testtarget.LTSJDKs(t) {
		residents = append(residents, startChurn(t, jdk, compileChurn(t, jdk), heaps[0]).target)
	}
	return residents
}

// Two Go programs and two JVMs stay throughout. In each round two more come and go, one of
// them by kill -9, and the server is measured once it has let go of them.
func TestServeStaysFlat(t *testing.T) {
	const leastRounds = 8
	kinds, gauges := slices.Concat(kinds(t), hungKinds(t)), gauges()
	s := startServer(t)
	residents := startResidents(t)

	began, rounds := time.Now(), 0
	for ; (time.Since(began) < *soak || rounds < leastRounds) && !t.Failed(); rounds++ {
		ending, killed := kinds[rounds%len(kinds)], kinds[(rounds+len(kinds)/2)%len(kinds)]
		t.Run(fmt.Sprint(rounds, "-", ending.name, "-", killed.name), func(t *testing.T) {
			first, second := ending.start(t), killed.start(t)
			for _, p := range []target{residents[rounds%len(residents)], first, second} {
				s.use(t, p)
			}
			first.wantQuietEnd(t)
			check(t, syscall.Kill(second.PID, syscall.SIGKILL))
			second.Wait(t)
			s.await(t, first, false)
			s.await(t, second, false)
		})
		for _, g := range gauges {
			g.sample(t, s.cmd.Process.Pid)
		}
	}

	t.Logf("%v, %d targets came and went, %d requests. The server said:\n%s",
		time.Since(began).Round(time.Second), 2*rounds, s.requests, s.said(t))
	intervals := regexp.MustCompile(`(?m)^vtdiag_census_interval_seconds.*`).FindAllString(s.get(t, "/metrics"), -1)
	t.Logf("In the end:\n%s", strings.Join(intervals, "\n"))
	if t.Failed() {
		return
	}
	for _, g := range gauges {
		g.wantFlat(t)
	}
	check(t, s.cmd.Process.Signal(syscall.SIGTERM))
	check(t, s.cmd.Wait())
}
