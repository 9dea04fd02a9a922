package diagnose_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/diagnose"
)

// A scene builds the dump of two looks, with a group for each call of add.
type scene struct {
	dump.Dump
	lastID uint64
}

func newScene() *scene {
	return &scene{Process: dump.Process{Runtime: dump.Go}, Interval: time.Second}
}

// add adds n tasks that wait in one function. They get the ids that follow the last, from 1.
func (s *scene) add(n int, function string, wait dump.Wait) *scene {
	frame := events.Frame{Function: function, File: "/src/a.go", Line: 7, Kind: events.AppFrame}
	group := dump.Group{Task: dump.Task{State: "waiting", Wait: &wait, Stack: events.Stack{frame}}}
	for range n {
		s.lastID++
		group.IDs = append(group.IDs, s.lastID)
	}
	s.Unmounted = append(s.Unmounted, group)
	return s
}

// pool describes what [slot] waits for.
func (s *scene) pool(size int, holders ...uint64) *scene {
	s.Pools = append(s.Pools, dump.Pool{
		Kind: "sql", Object: slot.Object, Size: size, InUse: size, Holders: held(holders...),
	})
	return s
}

func (s *scene) with(edit func(*dump.Dump)) *scene {
	edit(&s.Dump)
	return s
}

// verdict returns a line for each finding.
func (s *scene) verdict() string {
	diagnose.Snapshot(&s.Dump)
	var lines []string
	for _, f := range s.Findings {
		lines = append(lines, fmt.Sprintf("%s %s %s%v +%d", f.Severity, f.Kind, f.Site, f.Culprits, f.Affected))
	}
	return strings.Join(lines, "; ")
}

func held(tasks ...uint64) (holders []dump.Holder) {
	for _, task := range tasks {
		holders = append(holders, dump.Holder{Task: task})
	}
	return holders
}

// still returns a wait that has lasted from one look to the next.
func still(kind dump.WaitKind, object string, holders ...uint64) dump.Wait {
	return dump.Wait{Kind: kind, Object: object, Holders: held(holders...), Unchanged: true}
}

func mutex(object string, holders ...uint64) dump.Wait {
	return still(dump.WaitMutex, object, holders...)
}

var asleep, slot = still(dump.WaitSleep, ""), still(dump.WaitPool, "p")

func moved(wait dump.Wait) dump.Wait {
	wait.Unchanged = false
	return wait
}

func advancing(wait dump.Wait) dump.Wait {
	wait.Advancing = true
	return wait
}

func aged(wait dump.Wait, age time.Duration) dump.Wait {
	wait.Unchanged, wait.Age = false, age
	return wait
}

func onJVM(d *dump.Dump)    { d.Process.Runtime = dump.JVM }
func oneLook(d *dump.Dump)  { d.Interval = 0 }
func fromFile(d *dump.Dump) { d.Interval, d.FromRuntime = 0, true }

func wantVerdicts(t *testing.T, cases map[string]verdictCase) {
	t.Helper()
	for name, c := range cases {
		if got := c.scene.verdict(); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

type verdictCase struct {
	scene *scene
	want  string
}

func TestAStuckLockGetsOneFindingThatBlamesItsRoot(t *testing.T) {
	sleeper := func() *scene { return newScene().add(1, "nap", asleep) }
	wantVerdicts(t, map[string]verdictCase{
		"a standby":   {sleeper().add(2, "w", mutex("a", 1)), "info stuck-lock nap[1] +2"},
		"a few":       {sleeper().add(3, "w", mutex("a", 1)), "warning stuck-lock nap[1] +3"},
		"many":        {sleeper().add(10, "w", mutex("a", 1)), "critical stuck-lock nap[1] +10"},
		"no holder":   {sleeper().add(10, "w", mutex("a")).add(1, "x", mutex("b")), "critical stuck-lock [] +11"},
		"a chain":     {sleeper().add(1, "x", mutex("a", 1)).add(9, "w", mutex("b", 2)), "critical stuck-lock nap[1] +10"},
		"two locks":   {sleeper().add(2, "w", mutex("a", 1)).add(2, "x", mutex("b", 1)), "warning stuck-lock nap[1] +4"},
		"not listed":  {newScene().add(3, "w", mutex("a", 99)), "warning stuck-lock [99] +3"},
		"only joined": {sleeper().add(10, "w", still(dump.WaitJoin, "t", 1)), ""},
		"through a join": {
			sleeper().add(1, "x", still(dump.WaitJoin, "t", 1)).add(3, "w", mutex("a", 2)),
			"warning stuck-lock nap[1] +3",
		},
		"a standby for each of many": {
			newScene().add(3, "nap", asleep).add(1, "w", mutex("a", 1)).add(1, "w", mutex("b", 2)).add(1, "w", mutex("c", 3)),
			"info stuck-lock nap[1 2 3] +3",
		},
		"two causes": {
			sleeper().add(1, "other", asleep).add(3, "w", mutex("a", 1)).add(4, "w", mutex("b", 2)),
			"warning stuck-lock other[2] +4; warning stuck-lock nap[1] +3",
		},
	})
}

func TestALockThatMovesRaisesNothing(t *testing.T) {
	behind := func(holder, waiters dump.Wait) *scene { return newScene().add(1, "h", holder).add(20, "w", waiters) }
	const stuck = "critical stuck-lock h[1] +20"
	wantVerdicts(t, map[string]verdictCase{
		"the control":       {behind(asleep, mutex("a", 1)), stuck},
		"busy":              {behind(asleep, advancing(mutex("a", 1))), ""},
		"all are new":       {behind(asleep, moved(mutex("a", 1))), ""},
		"a holder computes": {behind(moved(asleep), mutex("a", 1)), stuck},
		"busy, on a JVM":    {behind(moved(asleep), advancing(mutex("a", 1))).with(onJVM), ""},
		"waiters time out":  {behind(asleep, advancing(moved(mutex("a", 1)))).with(onJVM), stuck},
		"one look":          {behind(asleep, moved(mutex("a", 1))).with(oneLook), ""},
		"a file":            {behind(asleep, moved(mutex("a", 1))).with(fromFile), "info stuck-lock h[1] +20"},
		"a file with ages":  {behind(asleep, aged(mutex("a", 1), time.Hour)).with(fromFile), stuck},
	})
}

func TestADeadlockNeedsEveryHolderToStandStillInIt(t *testing.T) {
	pair := func(second dump.Wait) *scene { return newScene().add(1, "f", mutex("b", 2)).add(1, "f", second) }
	writer := func(readers ...uint64) *scene {
		return newScene().add(1, "write", still(dump.WaitWriteLock, "a", readers...)).
			add(1, "read", still(dump.WaitReadLock, "a", 1)).add(1, "nap", asleep)
	}
	wantVerdicts(t, map[string]verdictCase{
		"two":        {pair(mutex("a", 1)).add(5, "w", mutex("a", 1)), "critical deadlock f[1 2] +5"},
		"one":        {newScene().add(1, "f", mutex("a", 1)), "critical deadlock f[1] +0"},
		"one is new": {pair(moved(mutex("a", 1))), "info stuck-lock f[2] +1"},
		"one look":   {pair(mutex("a", 1)).with(oneLook), ""},
		"a file":     {pair(moved(mutex("a", 1))).with(fromFile), "critical deadlock f[1 2] +0"},
		"twice": {
			pair(mutex("a", 1)).add(1, "f", mutex("d", 4)).add(1, "f", mutex("c", 3)), "critical deadlock f[1 2 3 4] +0",
		},
		"a reader again":   {writer(2), "critical deadlock read[1 2] +0"},
		"another reader":   {writer(2, 3), "info stuck-lock nap[3] +2"},
		"a lock and pool":  {pair(slot).pool(1, 1), "critical deadlock f[1 2] +0"},
		"a slot unclaimed": {pair(slot).pool(2, 1), "info pool-exhausted f[1 2] +0"},
	})
}

func TestAPoolIsExhaustedIfNoSlotComesFree(t *testing.T) {
	pool := func(first, second, waiters dump.Wait) *scene {
		return newScene().add(1, "h", first).add(1, "h", second).add(20, "w", waiters).pool(2, 1, 2)
	}
	const exhausted = "warning pool-exhausted h[1 2] +20"
	wantVerdicts(t, map[string]verdictCase{
		"slow holders":     {pool(asleep, asleep, slot), exhausted},
		"nested":           {pool(slot, slot, slot), "critical pool-exhausted h[1 2] +20"},
		"one is nested":    {pool(slot, asleep, slot), "warning pool-exhausted h[2] +21"},
		"leaked":           {newScene().add(20, "w", slot).pool(2), "warning pool-exhausted [] +20"},
		"busy":             {pool(asleep, moved(asleep), advancing(moved(slot))), ""},
		"a long queue":     {pool(asleep, moved(asleep), advancing(slot)), "info pool-exhausted [] +20"},
		"waiters time out": {pool(asleep, asleep, advancing(moved(slot))), exhausted},
		"behind a lock": {
			pool(mutex("a", 23), mutex("a", 23), slot).add(1, "nap", asleep), "critical stuck-lock nap[23] +22",
		},
	})
}

func TestHoldersAreSoughtOnlyForASuspect(t *testing.T) {
	for name, c := range map[string]struct {
		wait dump.Wait
		want bool
	}{
		"a stuck mutex":            {mutex("a"), true},
		"a busy mutex":             {advancing(mutex("a")), false},
		"a new waiter":             {moved(slot), false},
		"a pool that lost waiters": {advancing(moved(slot)), true},
		"a channel":                {still(dump.WaitReceive, "c"), false},
	} {
		if got := diagnose.HasSuspect(&newScene().add(1, "w", c.wait).Dump); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestAChainOfAnyLengthIsOneShortFinding(t *testing.T) {
	const length = 50_000
	for want, first := range map[dump.FindingKind]dump.Wait{dump.StuckLock: asleep, dump.Deadlock: mutex("0", length)} {
		s := newScene().add(1, "f", first)
		for id := range uint64(length - 1) {
			s.add(1, "f", mutex(fmt.Sprint(id+1), id+1))
		}
		diagnose.Snapshot(&s.Dump)
		f := s.Findings[0]
		if len(s.Findings) != 1 || f.Kind != want || len(f.Culprits)+f.Affected != length || len(f.Details) > 10 {
			t.Errorf("got %d findings, the first %s with %q", len(s.Findings), f.Message, f.Details)
		}
	}
}

func TestADeadlockSaysWhoHoldsWhat(t *testing.T) {
	inferred := func(wait dump.Wait) dump.Wait {
		wait.Holders[0].Inferred, wait.Holders[0].Site = true, events.Frame{Function: "f", File: "/src/a.go", Line: 3}
		return wait
	}
	s := newScene().add(1, "f", inferred(mutex("a", 2))).add(1, "f", inferred(mutex("b", 1))).
		add(100, "w", inferred(mutex("a", 2)))
	diagnose.Snapshot(&s.Dump)
	const want = `critical deadlock: 2 tasks wait for each other, and 100 more wait behind them.
  task 2 holds mutex A, taken in f (a.go:3), and waits for mutex B at a.go:7
  task 1 holds mutex B, taken in f (a.go:3), and waits for mutex A at a.go:7
  100 tasks wait for mutex A in w (a.go:7)
  (Holders are inferred, since the runtime does not record them.)
  Remedy: Take these locks in one order everywhere.
`
	if diff := cmp.Diff(want, s.Findings[0].Text(dump.TextOptions{})); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestStarvationBlamesTheRealHolder(t *testing.T) {
	for name, c := range map[string]struct {
		holder uint64
		want   string
	}{
		"a pinned task":     {2, "critical carrier-starvation B.load[2] +2"},
		"a platform thread": {9, "critical carrier-starvation C.refresh[9] +2"},
	} {
		// By their pins alone, the first task would be taken for the holder.
		behind := func(task *dump.Task) { task.Pin.Behind, task.Wait = true, new(still(dump.WaitMonitor, "m", c.holder)) }
		s := newScene().with(onJVM)
		s.Summary.MaxCarriers, s.lastID = 4, 8
		s.Tasks = slices.Concat(lasting(1, events.Monitor, "A.other", nil), lasting(1, events.Monitor, "B.load", nil),
			lasting(2, events.Monitor, "A.get", behind))
		for i := range s.Tasks {
			s.Tasks[i].ID = uint64(i + 1)
		}
		s.add(1, "C.refresh", asleep).Unmounted[0].Task.Kind = dump.PlatformThread
		if got := s.verdict(); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestALockBehindAHogIsReportedOnlyIfTheHogHoldsIt(t *testing.T) {
	heldBy := func(holder uint64) *scene {
		return newScene().add(1, "queued", asleep).add(10, "w", mutex("a", holder)).with(func(d *dump.Dump) {
			d.Tasks, d.CPU = []dump.Task{{ID: 99, Mounted: true}}, &dump.CPU{Hogs: []uint64{99}}
			d.Summary.MaxCarriers, d.Summary.Queued = 1, new(1)
		})
	}
	const starved = "warning cpu-starvation [99] +1"
	wantVerdicts(t, map[string]verdictCase{
		"another holds it": {heldBy(1), starved},
		"the hog holds it": {heldBy(99), "critical stuck-lock [99] +10; " + starved},
	})
}

func TestAChainLeadsThroughTheMembersOfAGroup(t *testing.T) {
	withMember := func(member dump.Wait, parent uint64) *scene {
		s := newScene().add(1, "owner", still(dump.WaitGroup, "")).add(1, "member", member).add(3, "w", mutex("a", 1))
		s.Unmounted[0].Identities = []dump.Identity{{Scopes: []dump.Scope{{ID: 10, Group: true}}}}
		s.Unmounted[1].Identities = []dump.Identity{{Scopes: []dump.Scope{{ID: 11, Parent: parent, Spawned: true}}}}
		return s
	}
	wantVerdicts(t, map[string]verdictCase{
		"a member needs the lock": {withMember(mutex("a", 1), 10), "critical deadlock member[1 2] +3"},
		"a member sleeps":         {withMember(asleep, 10), "warning stuck-lock member[2] +3"},
		"another group's member":  {withMember(asleep, 99), "warning stuck-lock owner[1] +3"},
	})
}
