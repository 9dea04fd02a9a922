//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// screenLines is the most that the report of an ordinary incident may take.
const screenLines = 40

// A hang is a scenario, and what vtdiag why must say of it.
type hang struct {
	scenario string
	// verdict is what [verdictOf] gives. It may leave out the count of the affected tasks.
	verdict string
	phrases []string
}

var hangs = []hang{
	{"hang-lock-order", "critical deadlock, blaming [moveBox moveBox], affecting 30", []string{
		"2 tasks wait for each other, and 30 more wait behind them.", "holds mutex A, taken in main.moveBox (hangs.go:",
		"30 tasks wait for mutex", "Holders are inferred", "one order", "> main.moveBox",
	}},
	{"hang-lock-forgotten", "critical stuck-lock, blaming [], affecting 30", []string{
		"30 tasks wait for a mutex; no holder found.", "> main.countBoxes",
	}},
	{"hang-log-pipe", "critical stuck-lock, blaming [logRequest], affecting 30", []string{
		"30 tasks wait for a mutex whose holder is blocked on write pipe:[", "taken in log.", "The pipe is full",
	}},
	{"hang-chain", "critical stuck-lock, blaming [park], affecting 31", []string{
		"31 tasks wait behind a mutex whose holder is waiting to receive", "taken in main.awaitDelivery",
	}},
	{"hang-read-twice", "critical deadlock, blaming [raisePrice readPrice], affecting 30", []string{
		"taken in main.quoteOrder", "a waiting writer keeps new readers out",
	}},
	{"hang-sql-nested", "critical pool-exhausted, blaming [listOrders listOrders listOrders listOrders], affecting 30",
		[]string{"All 4 slots of a pool (database/sql) are taken, and 34 tasks wait. Every holder waits for another"}},
	{"hang-sql-timeouts", "warning pool-exhausted, blaming [park park park park], affecting ", []string{
		"No slot came free", "in main.touchSession",
	}},
	{"hang-none", "", []string{"No findings above info.", "in main.restock (hangs.go:", "waiters come and go"}},
}

// verdictOf returns a line for each finding above info, which names the culprits by their sites.
func verdictOf(d *dump.Dump) string {
	var lines []string
	for _, f := range d.Findings {
		var culprits []string
		for _, task := range d.Tasks {
			if slices.Contains(f.Culprits, task.ID) {
				site, _ := task.Site()
				culprits = append(culprits, ownName(site))
			}
		}
		slices.Sort(culprits)
		if f.Severity != dump.Info {
			lines = append(lines, fmt.Sprintf("%s %s, blaming %v, affecting %d", f.Severity, f.Kind, culprits, f.Affected))
		}
	}
	return strings.Join(lines, "\n")
}

// buildHangs returns a stripped target that has every scenario of [hangs].
func buildHangs(t *testing.T, toolchain testtarget.Toolchain) string {
	t.Helper()
	flags := []string{"-ldflags=-s -w", "-tags=libraries"}
	return testtarget.Build(t, testtarget.Options{Toolchain: toolchain, NoCgo: true, Flags: flags})
}

func TestWhyNamesTheCauseOfEachHang(t *testing.T) {
	for _, toolchain := range testtarget.Toolchains(t) {
		t.Run(toolchain.Version, func(t *testing.T) {
			t.Parallel()
			binary := buildHangs(t, toolchain)
			// The cases spend their time waiting, so they run at once however few the cores.
			var cases sync.WaitGroup
			for _, h := range hangs {
				cases.Go(func() { t.Run(h.scenario, func(t *testing.T) { h.check(t, binary) }) })
			}
			cases.Wait()
		})
	}
}

func (h hang) check(t *testing.T, binary string) {
	p := testtarget.Start(t, binary, h.scenario)
	stored := filepath.Join(t.TempDir(), "why.json")
	run(t, vtdiag(t, "why", pid(p), "-format", "json", "-o", stored)).output(t)
	report := run(t, vtdiag(t, "why", stored)).output(t)

	got := verdictOf(decode(t, readFile(t, stored)))
	if strings.HasSuffix(h.verdict, " ") {
		got = strings.TrimRight(got, "0123456789")
	}
	wantEqual(t, "verdict", got, h.verdict)
	wantPhrases(t, "the report", report, h.phrases...)
	if strings.Count(report, "\n") > screenLines {
		t.Errorf("the report does not fit a screen:\n%s", report)
	}
}

// withoutProcess returns a report without the line that has the time of the look.
func withoutProcess(report string) []string {
	return slices.DeleteFunc(strings.Split(report, "\n"), func(line string) bool {
		return strings.HasPrefix(line, "Process:")
	})
}

func TestWhyGivesTheSameReportFromItsJSON(t *testing.T) {
	t.Parallel()
	p := start(t, "hang-lock-order")
	live := run(t, vtdiag(t, "why", pid(p))).output(t)
	wantPhrases(t, "the report", live, "critical deadlock")

	// The findings must follow from the stored tasks, and not merely be kept.
	d := decode(t, run(t, vtdiag(t, "why", pid(p), "-format", "json")).output(t))
	d.Findings = nil
	var stored strings.Builder
	check(t, d.WriteJSON(&stored))
	fromStdin := vtdiag(t, "why", "-")
	fromStdin.Stdin = strings.NewReader(stored.String())
	wantEqual(t, "the report", withoutProcess(run(t, fromStdin).output(t)), withoutProcess(live))
}

func TestWhySaysWhatAPlainDumpCannotTell(t *testing.T) {
	t.Parallel()
	p := start(t, "hang-lock-order")
	for phrase, flags := range map[string][]string{
		"tasks that the dump does not list": {"-format", "json"},
		"Not examined: deadlocks":           {"-format", "json", "-all"},
	} {
		file := filepath.Join(t.TempDir(), "dump.json")
		check(t, os.WriteFile(file, []byte(dumpText(t, p, flags...)), 0o600))
		report := run(t, vtdiag(t, "why", file)).output(t)
		wantPhrases(t, "the report", report, "No findings in this one look", phrase, "Run vtdiag why PID")
	}
}

func TestWhyDoesNotBlameTheBusyLocksOfAStoppedProcess(t *testing.T) {
	t.Parallel()
	for scenario, want := range map[string]string{"hang-none": "", "hang-lock-order": "\n" + hangs[0].verdict} {
		p := testtarget.Start(t, testtarget.Build(t, testtarget.Options{}), scenario)
		check(t, syscall.Kill(p.PID, syscall.SIGSTOP))
		testtarget.Await(t, "a stop", func() bool { return strings.Trim(p.ThreadStates(t), "T") == "" })
		d := decode(t, run(t, vtdiag(t, "why", pid(p), "-format", "json")).output(t))
		wantEqual(t, scenario, verdictOf(d), "critical process-stopped, blaming [], affecting 0"+want)
	}
}

func TestWhyReportsADeadlockedLimiterOnce(t *testing.T) {
	t.Parallel()
	binary := testtarget.Build(t, strippedAgent)
	for _, kind := range []string{"direct", "nested"} {
		p := testtarget.Start(t, binary, "deadlock", kind)
		wantFindings(t, decode(t, run(t, vtdiag(t, "why", pid(p), "-format", "json")).output(t)), dump.LimiterDeadlock)
	}
}
