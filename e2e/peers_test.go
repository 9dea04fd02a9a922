//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// alarmsOf asks why p is stuck, and returns the findings above info.
func alarmsOf(t *testing.T, p *testtarget.Process) (alarms []dump.Finding, d *dump.Dump) {
	t.Helper()
	d = decode(t, run(t, vtdiag(t, "why", "-format", "json", pid(p))).output(t))
	return slices.DeleteFunc(slices.Clone(d.Findings), func(f dump.Finding) bool { return f.Severity == dump.Info }), d
}

// wantAlarms compares each finding's kind, site and number of culprits.
func wantAlarms(t *testing.T, alarms []dump.Finding, want ...string) {
	t.Helper()
	var got []string
	for _, f := range alarms {
		got = append(got, fmt.Sprint(f.Kind, " ", f.Site, " ", len(f.Culprits)))
	}
	if !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q: %+v", got, want, alarms)
	}
}

func TestASilentPeerIsNamedAndAPatientOneIsNot(t *testing.T) {
	for _, toolchain := range testtarget.Toolchains(t) {
		t.Run(toolchain.Version, func(t *testing.T) {
			t.Parallel()
			ledger := fmt.Sprintf("@vtdiag-test-%d-%s", os.Getpid(), toolchain.Version)
			p := testtarget.Start(t, buildHangs(t, toolchain), "peers", ledger)
			alarms, d := alarmsOf(t, p)
			wantAlarms(t, alarms)
			wantPhrases(t, "the information", findingOf(t, d, dump.SlowPeer).Message,
				"main.awaitRelease", p.Detail(t, "patient"))

			p.Step(t)
			alarms, _ = alarmsOf(t, p)
			wantAlarms(t, alarms, "slow-peer main.requestQuote 50", "slow-peer main.askLedger 6")
			wantPhrases(t, "the message", alarms[0].Message, "(peers.go:", p.Detail(t, "silent"))
			wantPhrases(t, "the message", alarms[1].Message, ledger)
		})
	}
}

func TestAPeerIsFoundInTheNetworkNamespaceOfTheProcess(t *testing.T) {
	t.Parallel()
	need(t, "unshare", "-rn", "true")
	p := testtarget.Start(t, "unshare", "-rn", buildHangs(t, testtarget.Toolchain{}), "peers-isolated", "@ledger")
	p.Step(t)
	alarms, _ := alarmsOf(t, p)
	wantAlarms(t, alarms, "slow-peer main.requestQuote 50") // The server of a Unix socket is unknown there.
	wantPhrases(t, "the message", alarms[0].Message, p.Detail(t, "silent"))
}

func TestTasksThatHogTheCarriersAreBlamedAndThoseThatTakeTurnsAreNot(t *testing.T) {
	forEachJDK(t, func(t *testing.T, jdk testtarget.JDK) {
		argv := jdk.Argv(t, []string{"-XX:-Inline"}) // The stack of a running task lacks its inlined calls.
		argv[len(argv)-1] = "Hogs"
		p := testtarget.Start(t, argv[0], argv[1:]...)
		defer p.Stop(t)
		alarms, _ := alarmsOf(t, p)
		wantAlarms(t, alarms, "slow-peer Hogs.askPrice 20")
		wantPhrases(t, "the message", alarms[0].Message, p.Detail(t, "silent"))

		p.Step(t)
		_, d := alarmsOf(t, p)
		var hogs []uint64
		for _, task := range d.Tasks {
			if task.Name == "hog" {
				hogs = append(hogs, task.ID)
			}
		}
		finding := findingOf(t, d, dump.CPUStarvation)
		wantEqual(t, "hogs", len(hogs), 2)
		wantEqual(t, "culprits", finding.Culprits, hogs)
		wantEqual(t, "affected", finding.Affected, 2)
		// On a busy machine a running task may give no sample of its stack.
		if slices.ContainsFunc(d.Tasks, func(task dump.Task) bool { return len(task.Stack) > 0 }) {
			wantEqual(t, "site", finding.Site, "Hogs.crunch")
		}
	})
}

func TestAQuotaIsNamedOnceItThrottles(t *testing.T) {
	t.Parallel()
	outer, inner := testtarget.NewCPUCgroup(t)
	p := start(t, "spinners")
	check(t, os.WriteFile(filepath.Join(inner, "cgroup.procs"), []byte(pid(p)), 0))
	alarms, d := alarmsOf(t, p)
	wantAlarms(t, alarms)
	wantEqual(t, "the quota", d.CPU.Quota.Cores, 0.05)

	p.Step(t)
	testtarget.Await(t, "the kernel to throttle", func() bool {
		return !strings.Contains(readFile(t, filepath.Join(outer, "cpu.stat")), "nr_throttled 0\n")
	})
	alarms, _ = alarmsOf(t, p)
	wantAlarms(t, alarms, "cpu-starvation  0")
	wantPhrases(t, "the message", alarms[0].Message, outer+" has a quota of 0.05 CPUs")
}
