//go:build linux

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// hungTest deadlocks in the background, and ends once the trace in the file $TRACE has a remedy.
const hungTest = `package p

import ("os"; "strings"; "sync"; "testing"; "time")

var alice, bob sync.Mutex

//go:noinline
func transfer(from, to *sync.Mutex, bothInside *sync.WaitGroup) {
	from.Lock()
	defer from.Unlock()
	bothInside.Done()
	bothInside.Wait()
	to.Lock()
	defer to.Unlock()
}

func TestTransfer(t *testing.T) {
	var bothInside sync.WaitGroup
	bothInside.Add(2)
	go transfer(&alice, &bob, &bothInside)
	go transfer(&bob, &alice, &bothInside)
	for trace := []byte{}; !strings.Contains(string(trace), "in one order"); time.Sleep(50 * time.Millisecond) {
		trace, _ = os.ReadFile(os.Getenv("TRACE"))
	}
}
`

func TestRunExplainsATestWhileItIsDeadlocked(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	trace := filepath.Join(dir, "trace")
	check(t, os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module example.com/p\n"), 0o600))
	check(t, os.WriteFile(filepath.Join(dir, "p_test.go"), []byte(hungTest), 0o600))
	goTest := testtarget.GoCommand(t, testtarget.Options{NoCgo: true}, "test", "-count=1", "-vet=off", "-timeout=1m")
	cmd := vtdiag(t, append([]string{"run", "-o", trace, "--"}, goTest.Args...)...)
	cmd.Dir, cmd.Env = dir, append(goTest.Environ(), "TRACE="+trace)
	run(t, cmd).output(t)

	got := readFile(t, trace)
	wantPhrases(t, "the trace", got, "critical deadlock: 2 tasks wait for each other. [pid ",
		"holds mutex A, taken in p.transfer (p_test.go:9), and waits for mutex B at p_test.go:13")
	wantEqual(t, "findings", strings.Count(got, "critical"), 1)
}

func TestTheAgentSavesEvidenceOfEachHangAndNoneOfABusyProgram(t *testing.T) {
	t.Parallel()
	opts := testtarget.Options{Agent: true, NoCgo: true, Flags: []string{"-tags=agent,libraries"}}
	binary := testtarget.Build(t, opts)
	start := func(t *testing.T, scenario string) (p *testtarget.Process, dir string) {
		dir = t.TempDir()
		return testtarget.Start(t, binary, "-trace-pinned=short", "-pin-evidence", dir,
			"-pin-recording", filepath.Join(dir, "all.jfr"), scenario), dir
	}
	// It is watched for longer than any hang takes to stand.
	healthy, healthyDir := start(t, "hang-none")

	scenarios := []string{"hang-lock-order", "hang-lock-forgotten", "hang-sql-nested", "hang-sql-timeouts"}
	var cases sync.WaitGroup
	for _, h := range hangs {
		if slices.Contains(scenarios, h.scenario) {
			cases.Go(func() {
				t.Run(h.scenario, func(t *testing.T) {
					p, dir := start(t, h.scenario)
					h.checkEvidence(t, p, dir)
				})
			})
		}
	}
	cases.Wait()

	trace := healthy.Stop(t)
	saved, _ := filepath.Glob(healthyDir + "/vtdiag-evidence-*")
	if len(saved) > 0 || strings.Contains(trace, "warning") || strings.Contains(trace, "critical") {
		t.Errorf("the healthy program has the evidence %q, and the trace:\n%s", saved, trace)
	}
}

// checkEvidence checks what the agent in p, which has the hang, prints and saves in dir.
func (h hang) checkEvidence(t *testing.T, p *testtarget.Process, dir string) {
	testtarget.Await(t, "the evidence", func() bool { return strings.Contains(p.Stderr(t), "saved evidence") })
	trace := p.Stop(t)

	stored := run(t, vtdiag(t, "why", dir, "-format", "json")).output(t)
	got := verdictOf(decode(t, stored))
	if strings.HasSuffix(h.verdict, " ") {
		got = strings.TrimRight(got, "0123456789")
	}
	wantEqual(t, "verdict", got, h.verdict)
	wantPhrases(t, "the report", run(t, vtdiag(t, "why", dir)).output(t), h.phrases...)
	if strings.Contains(stored, "vtdiag/internal/") {
		t.Errorf("the evidence has a task of the agent:\n%s", stored)
	}

	label, _, _ := strings.Cut(h.verdict, ",")
	wantEqual(t, "announcements", strings.Count(trace, label+":"), 1)
	recorded := run(t, vtdiag(t, "print", "-summary", filepath.Join(dir, "all.jfr"))).output(t)
	wantPhrases(t, "the recording", recorded, label, "\n  "+decode(t, stored).Findings[0].Details[0])
}
