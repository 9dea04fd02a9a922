package task_test

import (
	"context"
	"runtime"
	"runtime/pprof"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/vtdiag/vtdiag/agent/task"
	"github.com/vtdiag/vtdiag/events"
)

func liveHeap() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestRoundsDoNotKeepEarlierRoundsAlive(t *testing.T) {
	type submit = func(context.Context) error
	direct := func(ctx context.Context, next submit) error { return next(ctx) }
	for name, test := range map[string]struct {
		labels pprof.LabelSet
		via    func(context.Context, submit) error
	}{
		"its own context": {via: direct},
		"with labels":     {labels: pprof.Labels("tenant", "a"), via: direct},
		"with a timeout": {via: func(ctx context.Context, next submit) error {
			ctx, cancel := context.WithTimeout(ctx, time.Hour)
			defer cancel()
			return next(ctx)
		}},
		"from a group": {via: func(ctx context.Context, next submit) error {
			return task.Run(ctx, "group", func(_ context.Context, g *task.Group) error {
				g.Go("member", next)
				return nil
			})
		}},
	} {
		t.Run(name, func(t *testing.T) {
			const rounds = 5000
			s := task.NewSupervisor("rounds", nil)
			last := make(chan context.Context)
			var round func(n int) submit
			round = func(n int) submit {
				return func(ctx context.Context) error {
					if n == rounds {
						last <- ctx
						return nil
					}
					return test.via(ctx, func(ctx context.Context) error { return s.Go(ctx, "round", round(n+1)) })
				}
			}
			before := liveHeap()
			first := pprof.WithLabels(context.WithValue(t.Context(), key{}, "trace"), test.labels)
			wantError(t, s.Go(first, "round", round(1)), nil)
			ctx := <-last
			wantError(t, s.Shutdown(t.Context()), nil)

			// A task alone takes about 100 bytes. The runtime keeps some goroutines for reuse.
			if perRound := (liveHeap() - before) / rounds; perRound > 50 {
				t.Errorf("each round has left %d bytes", perRound)
			}
			wantTenant, _ := pprof.Label(first, "tenant")
			if tenant, _ := pprof.Label(ctx, "tenant"); tenant != wantTenant || ctx.Value(key{}) != "trace" {
				t.Errorf("the last round has the label %q and the value %v", tenant, ctx.Value(key{}))
			}
		})
	}
}

func TestAValueOfAnEarlierRoundIsKeptButNotItsFunction(t *testing.T) {
	s := task.NewSupervisor("rounds", nil)
	last := make(chan context.Context)
	state := new([1000]byte)
	weakState := weak.Make(state)
	wantError(t, s.Go(t.Context(), "round", func(ctx context.Context) error {
		state[0]++
		return s.Go(context.WithValue(ctx, key{}, "added"), "round", func(ctx context.Context) error {
			last <- ctx
			return nil
		})
	}), nil)
	ctx := <-last
	wantError(t, s.Shutdown(t.Context()), nil)
	runtime.GC()
	if weakState.Value() != nil {
		t.Error("the state of the first round is still alive")
	}
	if got := ctx.Value(key{}); got != "added" {
		t.Errorf("the value is %v", got)
	}
}

func TestOnErrorCanRetryAtALimitOfOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		seen := record()
		var s *task.Supervisor
		s = task.NewSupervisor("retrying", func(ctx context.Context, _ string, _ error) {
			ctx, cancel := context.WithTimeout(ctx, time.Hour)
			defer cancel()
			wantError(t, s.Go(ctx, "retry", nothing), nil)
		}, task.Limit(task.NewLimiter("single", 1)))
		wantError(t, s.Go(t.Context(), "first", func(context.Context) error { return errBoom }), nil)
		synctest.Wait()
		wantError(t, s.Shutdown(t.Context()), nil)
		wantSeen(t, seen(), "first error", "retry ok")
	})
}

func TestGoexitInOnErrorEndsTheTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		exit := func(context.Context, string, error) { runtime.Goexit() }
		s := task.NewSupervisor("exiting", exit, task.Limit(task.NewLimiter("single", 1)))
		wantError(t, s.Go(t.Context(), "failing", func(context.Context) error { return errBoom }), nil)
		wantError(t, s.Go(t.Context(), "exiting", func(context.Context) error {
			runtime.Goexit()
			return nil
		}), nil)
		wantError(t, s.Shutdown(t.Context()), nil)
	})
}

func TestRecoveredPanicsWaitOnlyOnceForASubscriberThatDoesNotRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		defer events.Subscribe(events.Filter{}, task.Stream()).Close()
		var nest func(ctx context.Context, depth int) error
		nest = func(ctx context.Context, depth int) error {
			if depth == 0 {
				panic(errBoom)
			}
			return task.Do(ctx, "level", func(ctx context.Context) error { return nest(ctx, depth-1) })
		}
		start := time.Now()
		for range 3 {
			func() {
				defer func() { _ = recover() }()
				t.Errorf("the panic became %v", nest(t.Context(), 5))
			}()
		}
		if waited := time.Since(start); waited != 100*time.Millisecond {
			t.Errorf("three panics through five levels waited %v", waited)
		}
	})
}
