//go:build linux

package e2e

import (
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/testtarget"
)

func TestBlockersAreNamed(t *testing.T) {
	t.Parallel()
	p := start(t, "blockers", t.TempDir())
	d := dumpJSON(t, p)
	wantFindings(t, d)
	for site, want := range map[string]struct {
		call    string
		details []string
	}{
		"openFIFO":       {"openat", []string{"fifo"}},
		"readEmptyPipe":  {"read", []string{"pipe"}},
		"readTCP":        {"read", []string{"tcp"}},
		"readUDP":        {"recvfrom", []string{"udp"}},
		"acceptUnix":     {"accept", []string{"unix"}},
		"takeFlock":      {"flock", []string{"flock", "holder"}},
		"takeRecordLock": {"fcntl", []string{"fcntl", "holder"}},
		"waitForChild":   {"wait", []string{"child"}},
	} {
		t.Run(site, func(t *testing.T) {
			task := tasksIn(t, d, site, 1)[0]
			phrases := []string{want.call}
			for _, key := range want.details {
				phrases = append(phrases, p.Detail(t, key))
			}
			wantPhrases(t, "blocked_on", blockerOf(t, task), phrases...)
			wantEqual(t, "reason", task.Pin.Reason, events.Syscall)
			wantEqual(t, "site", ownName(task.Pin.Site), site)
		})
	}
}

func TestPinInCNamesTheFunctionAndTheSymbol(t *testing.T) {
	t.Parallel()
	for _, task := range tasksIn(t, dumpJSON(t, start(t, "semaphore")), "sleepInC", 4) {
		wantPhrases(t, "blocked_on", blockerOf(t, task), "nap", "nanosleep")
	}
}

func TestComputingInCIsNoPin(t *testing.T) {
	t.Parallel()
	p := testtarget.Start(t, testtarget.Build(t, testtarget.Options{}), "compute")
	p.Settle(t, 1)
	d := dumpJSON(t, p)
	wantPins(t, d, pins{})
	wantFindings(t, d)
	wantEqual(t, "mounted", tasksIn(t, d, "computeInC", 1)[0].Mounted, true)
	wantEqual(t, "running carriers", d.Summary.Carriers[events.Running], 1)
}

func TestBlockedRawSyscallHoldsAProcessor(t *testing.T) {
	t.Parallel()
	for _, scenario := range []string{"raw", "wedged"} {
		t.Run(scenario, func(t *testing.T) {
			forEachVersion(t, func(t *testing.T, opts testtarget.Options) {
				d := dumpJSON(t, startBinary(t, testtarget.Build(t, opts), scenario))
				task := tasksIn(t, d, "readRaw", 1)[0]
				wantPhrases(t, "blocked_on", blockerOf(t, task), "read", "pipe:[")
				wantEqual(t, "reason", task.Pin.Reason, events.RawSyscall)
				// The task that waits to stop the world holds a processor too,
				// but has made no raw system call.
				wantFindings(t, d, dump.ProcessorHeld)
				wantPhrases(t, "message", d.Findings[0].Message, "main.readRaw")
			})
		})
	}
}

func TestTasksThatPileUpComputingInCAreAFinding(t *testing.T) {
	binary := testtarget.Build(t, testtarget.Options{})
	wantFindings(t, dumpJSON(t, testtarget.Start(t, binary, "pileup", "2")))

	p := testtarget.Start(t, binary, "pileup", "140")
	var cpus, one unix.CPUSet
	check(t, unix.SchedGetaffinity(p.PID, &cpus))
	for cpu := 0; one.Count() == 0; cpu++ {
		if cpus.IsSet(cpu) {
			one.Set(cpu)
		}
	}
	check(t, unix.SchedSetaffinity(p.PID, &one))
	d := dumpJSON(t, p)
	wantEqual(t, "summary.cores", d.Summary.Cores, 1)
	wantFindings(t, d, dump.CgoPileup)
	wantEqual(t, "site", d.Findings[0].Site, "main.crunchInC")
	for _, task := range tasksIn(t, d, "crunchInC", 140) {
		wantEqual(t, "state", task.State, dump.RunningInC)
	}
	inBackground(t, vtdiag(t, "pins", pid(p))).await(t, "140 tasks compute in C in main.crunchInC")
}

// flock(1) takes the lock and exits. The shell keeps it, through its descriptor.
func TestAnInheritedFlockIsHeldByWhoeverHasIt(t *testing.T) {
	t.Parallel()
	need(t, "flock", "--version")
	path := filepath.Join(t.TempDir(), "lock")
	shell := startBinary(t, "sh", "-c", `exec 9>"$1"; flock 9; echo ready; read line`, "sh", path)
	p := start(t, "await-flock", path)
	p.Settle(t, 0)
	task := tasksIn(t, dumpJSON(t, p), "takeFlock", 1)[0]
	wantEqual(t, "blocked_on", blockerOf(t, task), "flock "+path+", held by "+pid(shell)+" (sh)")
}
