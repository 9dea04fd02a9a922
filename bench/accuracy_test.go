package main

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/vtdiag/vtdiag/bench/owners"
	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAProgramRecordsItsLocks(t *testing.T) {
	h, dir := &harness{dir: t.TempDir()}, t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS("testdata/locks")))
	check(t, writeModule(dir, ""))
	executable, err := h.buildModule(t.Context(), dir, withOwners)
	check(t, err)
	program, err := startCommand(command(t.Context(), executable))
	check(t, err)
	defer program.stop()
	p, err := openRecorded(program, executable)
	check(t, err)
	defer p.Close()

	want := slices.Sorted(strings.SplitSeq(program.address, ","))
	// The program may hold a lock of the standard library's until it reads its input.
	check(t, await(t.Context(), func() error {
		record, err := p.record()
		if got := factsOf(record); err == nil && !slices.Equal(got, want) {
			err = fmt.Errorf("the record has %q, want %q", got, want)
		}
		return err
	}))
}

func TestThePatchLeavesTheFastPathsInlined(t *testing.T) {
	root, err := goroot(t.Context())
	check(t, err)
	overlay, err := owners.Overlay(root, t.TempDir())
	check(t, err)
	decisions, err := exec.CommandContext(t.Context(), "go", "build", "-overlay", overlay,
		"-gcflags=all=-dwarf=false", "-gcflags=sync=-m", "sync").CombinedOutput()
	check(t, err)
	for _, method := range []string{"(*Mutex).Lock", "(*Mutex).Unlock", "(*RWMutex).RLock", "(*RWMutex).RUnlock"} {
		if !strings.Contains(string(decisions), "can inline "+method+"\n") {
			t.Errorf("%s is not inlined", method)
		}
	}
}

// factsOf words a record as testdata/locks does.
func factsOf(r owners.Record) (facts []string) {
	holding := map[owners.Role]string{owners.HoldsMutex: "holds", owners.HoldsRead: "reads"}
	waiting := map[owners.Role]string{owners.HoldsMutex: "awaits-holder", owners.HoldsRead: "awaits-readers"}
	for access, holds := range r.Holds {
		for _, hold := range holds {
			facts = append(facts, fmt.Sprintf("%#x:%s:%d", access.Lock, holding[access.Role], hold.Task))
		}
	}
	for task, access := range r.Waits {
		facts = append(facts, fmt.Sprintf("%#x:%s:%d", access.Lock, waiting[access.Role], task))
	}
	slices.Sort(facts)
	return facts
}

func TestScoreOfHolders(t *testing.T) {
	waiter := func(id uint64, holders ...dump.Holder) dump.Task {
		return dump.Task{ID: id, State: "sync.Mutex.Lock", Wait: &dump.Wait{Kind: dump.WaitMutex, Holders: holders}}
	}
	lock := func(addr uint64) owners.Access { return owners.Access{Lock: addr, Role: owners.HoldsMutex} }
	d := &dump.Dump{Tasks: []dump.Task{
		{ID: 1},
		waiter(2, dump.Holder{Task: 1}), waiter(3, dump.Holder{Task: 1}), // one right claim
		waiter(4, dump.Holder{Task: 2}), // a wrong claim, and a miss
		waiter(5),                       // whose holder has ended
		{ID: 6, State: "runnable"},      // woken, so its lock is not contended
	}}
	truth := owners.Record{
		Waits: map[uint64]owners.Access{2: lock(10), 3: lock(10), 4: lock(20), 5: lock(30), 6: lock(40)},
		Holds: map[owners.Access][]owners.Hold{
			lock(10): {{Task: 1}}, lock(20): {{Task: 1}}, lock(30): {{Task: 99}}, lock(40): {{Task: 1}},
		},
	}
	s := newHolderScore(func([]uint64) events.Stack { return nil })
	s.add(d, truth)
	if got, want := [...]int{s.claims, s.wrong.total(), s.found, s.missed.total()}, [...]int{2, 1, 1, 1}; got != want {
		t.Errorf("claimed, wrong, found and missed = %v, want %v", got, want)
	}
}

func TestJudgementOfCycles(t *testing.T) {
	lock := owners.Access{Lock: 10, Role: owners.HoldsMutex}
	selfDeadlock := owners.Record{
		Waits: map[uint64]owners.Access{1: lock, 2: lock},
		Holds: map[owners.Access][]owners.Hold{lock: {{Task: 1}}},
	}
	run := func(name string, findings ...dump.Finding) kernelRun {
		return kernelRun{name: name, answer: &dump.Dump{Findings: findings}, before: selfDeadlock, after: selfDeadlock}
	}
	rows := judgeCycles([]kernelRun{
		run("right", dump.Finding{Kind: dump.Deadlock, Culprits: []uint64{1}}),
		run("wrong", dump.Finding{Kind: dump.Deadlock, Culprits: []uint64{1, 2}}),
		run("vague", dump.Finding{Kind: dump.StuckLock}),
		{name: "sound", answer: new(dump.Dump)},
	})
	for i, want := range []string{"1 of 3, not wrong, vague", "1 of 2"} {
		if rows[i].vtdiag != want || rows[i].met {
			t.Errorf("got %+v, want %q and a missed target", rows[i], want)
		}
	}
}
