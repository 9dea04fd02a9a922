//go:build linux

package e2e

import (
	"slices"
	"testing"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/testtarget"
)

func whyOfJVM(t *testing.T, p *testtarget.Process) *dump.Dump {
	t.Helper()
	got := run(t, vtdiag(t, "why", pid(p), "-format", "json"))
	if got.status != 0 {
		t.Fatalf("why ended with %d: %s", got.status, got.stderr)
	}
	return decode(t, got.stdout)
}

// wantOneCause checks that the only finding above info is of a kind, and blames the tasks with these names.
func wantOneCause(t *testing.T, d *dump.Dump, kind dump.FindingKind, culprits ...string) dump.Finding {
	t.Helper()
	findings := alarmsIn(d)
	if len(findings) != 1 || findings[0].Kind != kind {
		t.Fatalf("want only %s, got %+v", kind, findings)
	}
	var ids []uint64
	for _, name := range culprits {
		ids = append(ids, named(t, d, name).ID)
	}
	wantEqual(t, "culprits", slices.Sorted(slices.Values(findings[0].Culprits)), slices.Sorted(slices.Values(ids)))
	return findings[0]
}

// alarmsIn returns the findings above info.
func alarmsIn(d *dump.Dump) []dump.Finding {
	return slices.DeleteFunc(slices.Clone(d.Findings), func(f dump.Finding) bool { return f.Severity == dump.Info })
}

func TestWhyFindsADeadlockOfJavaThreads(t *testing.T) {
	forEachJDK(t, func(t *testing.T, jdk testtarget.JDK) {
		for kind, behind := range map[string]int{"monitors": 0, "locks": 100, "platform": 0} {
			t.Run(kind, func(t *testing.T) {
				t.Parallel()
				d := whyOfJVM(t, jdk.Start(t, nil, "deadlock", kind))
				wantEqual(t, "affected", wantOneCause(t, d, dump.Deadlock, "opener", "evictor").Affected, behind)
				isPlatform := named(t, d, "opener").Kind == dump.PlatformThread
				wantEqual(t, "whether it is a platform thread", isPlatform, kind == "platform")
			})
		}
	})
}

func TestWhyBlamesTheTaskInTheInitializer(t *testing.T) {
	forEachJDK(t, func(t *testing.T, jdk testtarget.JDK) {
		p := jdk.Start(t, nil, "slow-initializer")
		p.Settle(t, 0)
		finding := wantOneCause(t, whyOfJVM(t, p), dump.CarrierStarvation, "culprit")
		wantEqual(t, "site", finding.Site, "Incidents.fetchSettings")
	})
}

func TestWhyBlamesTheTaskThatFillsTheCache(t *testing.T) {
	forEachJDK(t, func(t *testing.T, jdk testtarget.JDK) {
		p := jdk.Start(t, nil, "slow-cache")
		p.Settle(t, 0)
		want := dump.StuckLock
		if jdk.MonitorsPin() {
			want = dump.CarrierStarvation
		}
		d := whyOfJVM(t, p)
		wantEqual(t, "site", wantOneCause(t, d, want, "culprit").Site, "Incidents.fetchPrice")
		i := slices.IndexFunc(d.Tasks, func(task dump.Task) bool { return task.Wait != nil && task.Wait.Holders != nil })
		if i < 0 {
			t.Fatal("no wait has a holder")
		}
		wantEqual(t, "the holder's site", d.Tasks[i].Wait.Holders[0].Site.Function,
			"java.util.concurrent.ConcurrentHashMap.computeIfAbsent")
	})
}

func TestWhyBlamesNoBusyJavaLock(t *testing.T) {
	forEachJDK(t, func(t *testing.T, jdk testtarget.JDK) {
		d := whyOfJVM(t, jdk.Start(t, nil, "busy-locks"))
		if alarms := alarmsIn(d); len(alarms) > 0 {
			t.Errorf("got %+v", alarms)
		}
		contended := map[string]bool{}
		for _, task := range d.Tasks {
			if task.Wait != nil && task.Wait.Kind.IsForHeld() {
				contended[task.Name] = true
			}
		}
		wantEqual(t, "the locks that had waiters", len(contended), 6)
	})
}
