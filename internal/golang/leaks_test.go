//go:build linux

package golang

import (
	"go/version"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/diagnose"
	"github.com/vtdiag/vtdiag/internal/snapshot"
	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// searchLeaks does what vtdiag why does, without its pause.
func searchLeaks(t testing.TB, p *Process, limit time.Duration) *dump.Dump {
	t.Helper()
	first, look := takeLook(t, p), takeLook(t, p)
	snapshot.Compare(first, look, time.Millisecond)
	if diagnose.HasSuspect(look.Dump) {
		if err := p.Explain(t.Context(), look.Dump); err != nil {
			t.Fatal(err)
		}
	}
	if err := p.FindLeaks(t.Context(), look.Dump, diagnose.LeakSuspects(look.Dump), limit); err != nil {
		t.Fatal(err)
	}
	return look.Dump
}

// caseNames returns what the scenario leak-cases calls each of its tasks.
func caseNames(t testing.TB, target *testtarget.Process) map[uint64]string {
	t.Helper()
	names := map[uint64]string{}
	for _, detail := range target.Ready {
		name, digits, _ := strings.Cut(detail, "=")
		id, err := strconv.ParseUint(digits, 10, 64)
		if err != nil {
			t.Fatal(err)
		}
		names[id] = name
	}
	return names
}

// leaksByName returns the certainty of each task that has leaked. One that is no case has the empty name.
func leaksByName(d *dump.Dump, names map[uint64]string) map[string]dump.Certainty {
	leaks := map[string]dump.Certainty{}
	for task := range d.All() {
		if task.HasLeaked() {
			leaks[names[task.ID]] = task.Wait.Leak.Certainty
		}
	}
	return leaks
}

func recordedLeaks(names map[uint64]string, certainty dump.Certainty) map[string]dump.Certainty {
	leaks := map[string]dump.Certainty{}
	for _, name := range names {
		if strings.HasSuffix(name, "-nil") {
			leaks[name] = dump.Proven
		} else if strings.HasPrefix(name, "leak-") {
			leaks[name] = certainty
		}
	}
	return leaks
}

func TestLeaksAreThoseThatTheProgramRecords(t *testing.T) {
	t.Parallel()
	for _, toolchain := range testtarget.Toolchains(t) {
		t.Run(toolchain.Version, func(t *testing.T) {
			t.Parallel()
			binary := testtarget.Build(t, testtarget.Options{
				Toolchain: toolchain, Flags: []string{"-buildmode=pie", "-ldflags=-s -w"},
			})
			// A stale word that looks like a pointer can hide a leak in one process. So every leak
			// that is found must be right, and no case may be missed in both processes.
			missed := map[string]bool{}
			for mode, certainty := range map[string]dump.Certainty{"still": dump.Proven, "busy": dump.Probable} {
				target := testtarget.Start(t, binary, "leak-cases", mode)
				target.Settle(t, strings.Count(mode, "busy"))
				names, d := caseNames(t, target), searchLeaks(t, openProcess(t, target.PID), time.Minute)
				want, got := recordedLeaks(names, certainty), leaksByName(d, names)
				for name := range want {
					if got[name] == "" && !missed[name] {
						missed[name] = true
						delete(want, name)
					}
				}
				if diff := cmp.Diff(want, got); diff != "" {
					t.Errorf("%s, with the notes %q (-want +got):\n%s", mode, d.Notes, diff)
				}
				if mode == "still" && version.Compare(toolchain.Version, "go1.27") >= 0 {
					checkAgainstProfile(t, target, got)
				}
				target.Stop(t)
			}
		})
	}
}

// checkAgainstProfile has the runtime look for leaks itself. That changes their status, but not vtdiag's answer.
func checkAgainstProfile(t *testing.T, target *testtarget.Process, found map[string]dump.Certainty) {
	t.Helper()
	target.Step(t)
	names := caseNames(t, target)
	after := leaksByName(searchLeaks(t, openProcess(t, target.PID), time.Minute), names)
	if len(after) < len(found)/2 {
		t.Errorf("found %v before the runtime's search, and only %v after it", found, after)
	}
	for _, g := range target.Goroutines(t) {
		name, isFlagged := names[g.ID], strings.Contains(g.State, "leaked")
		// The runtime overlooks that a weak pointer can be made strong.
		isFound := found[name] != "" || after[name] != ""
		if name != "decoy-weak" && (isFlagged != strings.HasPrefix(name, "leak-") || (isFound && !isFlagged)) {
			t.Errorf("%s is %q to the runtime, and was %q and then %q to vtdiag", name, g.State, found[name], after[name])
		}
	}
}

func TestChannelsInARotatingListHaveNotLeaked(t *testing.T) {
	t.Parallel()
	p := openProcess(t, testtarget.Start(t, testtarget.Build(t, testtarget.Options{}), "leak-rotating").PID)
	for range 10 {
		d := searchLeaks(t, p, time.Minute)
		if leaks := leaksByName(d, nil); len(leaks) > 0 || d.LeakSearch.Suspects != 200 {
			t.Fatalf("got the leaks %v in the search %+v, want none among 200", leaks, d.LeakSearch)
		}
	}
}

func TestTheHolderOfAGlobalLockIsInACycleWithItsWaiter(t *testing.T) {
	t.Parallel()
	target := testtarget.Start(t, testtarget.Build(t, testtarget.Options{}), "leak-mixed")
	target.Settle(t, 0)
	leaked, inCycle := 0, ""
	for task := range searchLeaks(t, openProcess(t, target.PID), time.Minute).All() {
		if !task.HasLeaked() {
			continue
		}
		leaked++
		if leak := task.Wait.Leak; leak.Certainty == dump.Proven || leak.StackBytes < 2048 {
			t.Errorf("task %d has %+v, want a stack, and no proof since the holder is inferred", task.ID, leak)
		}
		if task.Wait.Leak.InCycle {
			site, _ := task.Site()
			inCycle += site.Function
		}
	}
	if leaked != 32 || inCycle != "main.shipBox" {
		t.Errorf("%d tasks have leaked and %q is in a cycle, want 32 and main.shipBox", leaked, inCycle)
	}
}

func TestOneLeakIsFoundInAReachableCrowd(t *testing.T) {
	t.Parallel()
	target := testtarget.Start(t, testtarget.Build(t, testtarget.Options{}), "leak-crowd")
	p := openProcess(t, target.PID)
	if d := searchLeaks(t, p, time.Minute); *d.LeakSearch != (dump.LeakSearch{Suspects: 10_000, Passes: 1}) {
		t.Errorf("the crowd alone gives the search %+v", d.LeakSearch)
	}
	target.Step(t)
	var sites []string
	for task := range searchLeaks(t, p, time.Minute).All() {
		if task.HasLeaked() {
			sites = append(sites, task.Stack.Site(task.CreatedBy).Function)
		}
	}
	if diff := cmp.Diff([]string{"main.awaitJob"}, sites); diff != "" {
		t.Errorf("the leaks (-want +got):\n%s", diff)
	}
}

func TestStillnessEndsOnceAThreadHasRunHoweverBriefly(t *testing.T) {
	t.Parallel()
	target := testtarget.Start(t, testtarget.Build(t, testtarget.Options{}), "idle")
	r := openProcess(t, target.PID).newReader()
	var still *stillness
	testtarget.Await(t, "the target to stand still", func() bool {
		still = r.noteClocks()
		return still.holds()
	})
	target.Step(t)
	target.Settle(t, 0)
	if still.holds() {
		t.Error("the target has answered a command, and yet stood still")
	}
}
