package watch

import (
	"context"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/snapshot"
	"github.com/vtdiag/vtdiag/internal/target"
	"github.com/vtdiag/vtdiag/internal/watch/pace"
	"github.com/vtdiag/vtdiag/internal/watch/poll"
)

// A selfLocker is a program with a task that is pinned, and one that waits for a lock which it holds itself.
type selfLocker struct {
	target.Program
	// hangsFrom is the time from which a look does not return.
	hangsFrom time.Time
}

func (selfLocker) Info() dump.Process { return dump.Process{PID: os.Getpid(), Runtime: dump.Go} }

func (selfLocker) Source(context.Context, poll.Options) poll.Source {
	return &script{start: time.Now(), phases: []phase{{length: time.Hour}}}
}

func (p selfLocker) Look(ctx context.Context) (*snapshot.Look, error) {
	if time.Now().After(p.hangsFrom) && !pace.Sleep(ctx, time.Hour) {
		return nil, ctx.Err()
	}
	waiter := dump.Group{Task: dump.Task{Wait: &dump.Wait{Kind: dump.WaitMutex, Object: "a"}}, IDs: []uint64{2}}
	pinned := dump.Task{ID: 1, Mounted: true, Pin: &dump.Pin{Age: time.Minute}}
	d := &dump.Dump{Time: time.Now(), Process: p.Info(), Tasks: []dump.Task{pinned}, Unmounted: []dump.Group{waiter}}
	return &snapshot.Look{Dump: d, Marks: []snapshot.Mark{{Task: 2}}}, nil
}

func (selfLocker) Explain(_ context.Context, d *dump.Dump) error {
	d.Unmounted[0].Task.Wait.Holders = []dump.Holder{{Task: 2}}
	return nil
}

// notices are what a listener has been told.
type notices struct {
	kinds []dump.FindingKind
	notes []string
}

// watchWhile watches a program during a call of check.
func watchWhile(t *testing.T, program poll.Program, opts Options, check func(*Watch)) (told notices) {
	var w Watch
	stop := w.Listen(Listener{
		Finding: func(_ dump.Process, f dump.Finding) { told.kinds = append(told.kinds, f.Kind) },
		Note:    func(note string) { told.notes = append(told.notes, note) },
	})
	ctx, cancel := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	wg.Go(func() {
		if err := w.Run(ctx, target.Opened(program), opts); err != nil {
			t.Error(err)
		}
	})
	check(&w)
	cancel()
	wg.Wait()
	stop()
	return told
}

func TestTheFindingsOfACensusJoinThoseOfTheReviews(t *testing.T) {
	for hasCensus, want := range map[bool][]dump.FindingKind{
		false: {dump.LongPin}, true: {dump.Deadlock, dump.LongPin},
	} {
		synctest.Test(t, func(t *testing.T) {
			program := selfLocker{hangsFrom: time.Now().Add(time.Hour)}
			told := watchWhile(t, program, Options{Census: hasCensus}, func(w *Watch) {
				time.Sleep(20 * time.Second)
				if stats := w.Stats().Watch; len(w.Findings()) != len(want) || (stats.Census != nil) != hasCensus {
					t.Errorf("got %+v and %+v", w.Findings(), stats)
				}
			})
			if !slices.Equal(told.kinds, want) || len(told.notes) > 0 {
				t.Errorf("got %+v, want %v", told, want)
			}
		})
	}
}

func TestACensusThatHangsDelaysNoPollAndIsToldOf(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		program := selfLocker{hangsFrom: time.Now().Add(5 * time.Second)}
		told := watchWhile(t, program, Options{Census: true}, func(w *Watch) {
			time.Sleep(censusGrace + 30*time.Second)
			stats, gaps := w.Stats().Watch, w.Coverage().Gaps
			if stats.Census != nil || stats.Findings[0].Kind != string(dump.Deadlock) || gaps.Count > 0 {
				t.Errorf("got %+v, and %s", stats, gaps)
			}
		})
		if len(told.notes) != 1 || !strings.Contains(told.notes[0], "is overdue") {
			t.Errorf("got %q", told.notes)
		}
	})
}

func TestAProgramThatAllowsNoCensusIsToldOf(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		program := sourced{selfLocker{}.Source(t.Context(), poll.Options{})}
		told := watchWhile(t, program, Options{Census: true}, func(*Watch) { time.Sleep(3 * time.Second) })
		if len(told.notes) != 1 || !strings.Contains(told.notes[0], "no census") {
			t.Errorf("got %q", told.notes)
		}
	})
}
