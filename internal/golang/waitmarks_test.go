//go:build linux

package golang

import (
	"testing"

	"github.com/vtdiag/vtdiag/internal/snapshot"
	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// namedMarks returns the marks of the tasks that the target has named, by those names.
func namedMarks(t *testing.T, p *Process) map[string]snapshot.Mark {
	t.Helper()
	look := takeLook(t, p)
	marks := map[string]snapshot.Mark{}
	for name, task := range namedTasks(look.Dump) {
		marks[name] = markOf(t, look, task.ID)
	}
	return marks
}

func markOf(t *testing.T, look *snapshot.Look, id uint64) snapshot.Mark {
	t.Helper()
	var found []snapshot.Mark
	for _, mark := range look.Marks {
		if mark.Task == id {
			found = append(found, mark)
		}
	}
	if len(found) != 1 {
		t.Fatalf("task %d has the marks %v, want one", id, found)
	}
	return found[0]
}

// findG returns the goroutine with an id, and its address.
func findG(t testing.TB, r *reader, id uint64) (uint64, g) {
	t.Helper()
	addrs := r.allGoroutines()
	for i, g := range r.readGs(addrs, nil) {
		if g.id == id {
			return addrs[i], g
		}
	}
	t.Fatalf("no goroutine %d", id)
	return 0, g{}
}

func TestAStuckTaskKeepsItsMarkWhileItsStackShrinks(t *testing.T) {
	t.Parallel()
	for _, toolchain := range testtarget.Toolchains(t) {
		t.Run(toolchain.Version, func(t *testing.T) {
			t.Parallel()
			target := testtarget.Start(t, testtarget.Build(t, testtarget.Options{Toolchain: toolchain}), "every-wait")
			p := openProcess(t, target.PID)
			before := namedMarks(t, p)
			_, large := findG(t, p.newReader(), before["cond"].Task)
			for range 3 {
				target.Step(t)
			}
			if _, small := findG(t, p.newReader(), before["cond"].Task); small.hi-small.lo >= large.hi-large.lo {
				t.Fatal("the collections did not shrink the stack")
			}
			after := namedMarks(t, p)
			for name := range wantedWaits(t, target) {
				if before[name] != after[name] || before[name].Task == 0 {
					t.Errorf("%s had the mark %v, and then %v", name, before[name], after[name])
				}
			}
		})
	}
}

func TestATaskThatHasComeBackToItsWaitHasAnotherMark(t *testing.T) {
	t.Parallel()
	target := testtarget.Start(t, testtarget.Build(t, testtarget.Options{}), "turning")
	p := openProcess(t, target.PID)
	before := namedMarks(t, p)
	for range 3 {
		target.Step(t)
		after := namedMarks(t, p)
		for _, name := range []string{"mutex", "counter", "plain", "still"} {
			if isSame := before[name] == after[name]; isSame != (name == "still") {
				t.Errorf("%s had the mark %v, and then %v", name, before[name], after[name])
			}
		}
		before = after
	}
}

func TestATaskThatMovesJustAfterItWasReadLosesItsMark(t *testing.T) {
	t.Parallel()
	target := testtarget.Start(t, testtarget.Build(t, testtarget.Options{}), "turning")
	p := openProcess(t, target.PID)
	r, marks := p.newReader(), namedMarks(t, p)
	plain, still := marks["plain"], marks["still"]
	var list []recheck
	for _, mark := range []*snapshot.Mark{&plain, &still} {
		addr, g := findG(t, r, mark.Task)
		list = append(list, recheck{mark, addr, g.seq})
	}
	target.Step(t)
	r.recheckMarks(t.Context(), list)
	if plain == marks["plain"] || still != marks["still"] {
		t.Errorf("the marks were %v, and are %v for plain and %v for still", marks, plain, still)
	}
}

func TestATaskInASystemCallHasALastingMark(t *testing.T) {
	t.Parallel()
	target := testtarget.Start(t, testtarget.Build(t, testtarget.Options{}), "idle")
	target.PinControl(t)
	p := openProcess(t, target.PID)
	var first *snapshot.Look
	testtarget.Await(t, "the pin", func() bool {
		first = takeLook(t, p)
		return len(first.Tasks) == 1 && first.Summary.Pinned == 1
	})
	target.Step(t)
	id := first.Tasks[0].ID
	if before, after := markOf(t, first, id), markOf(t, takeLook(t, p), id); before != after {
		t.Errorf("the mark was %v, and then %v", before, after)
	}
}
