package task_test

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/vtdiag/vtdiag/agent/task"
	"github.com/vtdiag/vtdiag/events"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const maxDepth = 3

var errBoom = errors.New("boom")

// A plan says what one task does: it runs a group of children, and then ends in some way.
type plan struct {
	Submit   string // go, try or do
	Children []plan
	Limited  bool
	End      string // ok, error, goexit or cancel
}

func plans(depth int) *rapid.Generator[plan] {
	return rapid.Custom(func(t *rapid.T) plan {
		p := plan{
			Submit:  rapid.SampledFrom([]string{"go", "try", "do"}).Draw(t, "submit"),
			End:     rapid.SampledFrom([]string{"ok", "ok", "ok", "ok", "ok", "ok", "error", "goexit", "cancel"}).Draw(t, "end"),
			Limited: rapid.Bool().Draw(t, "limited"),
		}
		if depth < maxDepth {
			p.Children = rapid.SliceOfN(plans(depth+1), 0, 6).Draw(t, "children")
		}
		return p
	})
}

// A player carries out plans, and watches the rules from the side.
type player struct {
	cancel context.CancelFunc
	// Each depth has its own limiter, or holders would wait for each other.
	limiters [maxDepth + 1]*task.Limiter
	holding  [maxDepth + 1]atomic.Int64
	limit    int64

	submits, overLimit, outlived atomic.Int64
}

func (pl *player) play(ctx context.Context, p plan, depth int) error {
	var limit task.Option
	if p.Limited {
		limit = task.Limit(pl.limiters[depth])
	}
	var alive atomic.Int64
	defer func() { pl.outlived.Add(alive.Load()) }()
	pl.submits.Add(1)
	err := task.Run(ctx, "group", func(ctx context.Context, g *task.Group) error {
		for _, child := range p.Children {
			work := func(ctx context.Context) error {
				alive.Add(1)
				defer alive.Add(-1)
				if p.Limited {
					defer pl.holding[depth].Add(-1)
					pl.overLimit.Add(max(pl.holding[depth].Add(1)-pl.limit, 0))
				}
				runtime.Gosched()
				return pl.play(ctx, child, depth+1)
			}
			pl.submits.Add(1)
			switch child.Submit {
			case "go":
				g.Go("child", work)
			case "try":
				_ = g.TryGo("child", work)
			default:
				_ = task.Do(ctx, "child", work, limit)
			}
		}
		return nil
	}, limit)
	switch p.End {
	case "error":
		return errBoom
	case "goexit":
		runtime.Goexit()
	case "cancel":
		pl.cancel()
	}
	return err
}

func TestRandomTreesKeepTheRules(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		pl := &player{cancel: cancel, limit: rapid.Int64Range(1, 3).Draw(t, "limit")}
		waiters := task.MaxWaiters(rapid.IntRange(0, 8).Draw(t, "waiters"))
		for i := range pl.limiters {
			pl.limiters[i] = task.NewLimiter("tree", int(pl.limit), waiters)
		}
		root, before := plans(0).Draw(t, "plan"), statsOf("child").Started
		sub := events.Subscribe(events.Filter{}, task.Stream())
		var wg sync.WaitGroup
		wg.Go(func() { _ = pl.play(ctx, root, 0) })
		wg.Wait()
		sub.Close()

		if pl.overLimit.Load() != 0 || pl.outlived.Load() != 0 {
			t.Fatalf("%d tasks over a limit, %d outlived their group", pl.overLimit.Load(), pl.outlived.Load())
		}
		running := map[uint64]bool{0: true}
		var submits, children int64
		for e := range sub.Events() {
			if id := e.Task.ID; !running[e.Task.Parent] || running[id] != (e.Kind == events.End) {
				t.Fatalf("out of order: %+v", e)
			}
			running[e.Task.ID] = e.Kind == events.Start
			if e.Kind != events.End {
				submits++
			} else if e.Task.Name == "child" {
				children++
			}
		}
		for id, open := range running {
			if open && id != 0 {
				t.Fatalf("task %d has no end", id)
			}
		}
		if counted := int64(statsOf("child").Started - before); submits != pl.submits.Load() || counted != children {
			t.Fatalf("%d of %d submits have an event; %d of %d children were counted",
				submits, pl.submits.Load(), counted, children)
		}
		if l := limiterStats("tree"); l.InUse != 0 || l.Waiting != 0 {
			t.Fatalf("slots leaked: %d in use, %d waiting", l.InUse, l.Waiting)
		}
	})
}

func statsOf(name string) (stats events.TaskStats) {
	all := task.Stats().Tasks
	if i := slices.IndexFunc(all, func(s events.TaskStats) bool { return s.Name == name }); i >= 0 {
		stats = all[i]
	}
	return stats
}

func limiterStats(name string) events.LimiterStats {
	all := task.Stats().Limiters
	return all[slices.IndexFunc(all, func(s events.LimiterStats) bool { return s.Name == name })]
}
