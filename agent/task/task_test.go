package task_test

import (
	"context"
	"errors"
	"log/slog"
	"os/exec"
	"regexp"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/vtdiag/vtdiag/agent/task"
	"github.com/vtdiag/vtdiag/events"
)

// record returns a function that ends a subscription, and lists the outcome or
// reason of each task in it.
func record() func() []string {
	sub := events.Subscribe(events.Filter{Kinds: []events.Kind{events.End, events.SubmitFailed}}, task.Stream())
	return func() (seen []string) {
		sub.Close()
		for e := range sub.Events() {
			seen = append(seen, e.Task.Name+" "+string(e.Outcome)+string(e.Reason))
		}
		return seen
	}
}

func wantSeen(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("events %q, want %q", got, want)
	}
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("error %v, want %v", got, want)
	}
}

func untilCancelled(ctx context.Context) error {
	<-ctx.Done()
	return context.Cause(ctx)
}

func TestTheFirstErrorIsReturnedAndIsTheCause(t *testing.T) {
	seen := record()
	var cause error
	err := task.Run(t.Context(), "group", func(_ context.Context, g *task.Group) error {
		g.Go("sibling", func(ctx context.Context) error {
			cause = untilCancelled(ctx)
			return ctx.Err()
		})
		g.Go("failing", func(context.Context) error { return errBoom })
		return nil
	})
	if err != errBoom || cause != errBoom { //nolint:errorlint // it must not be wrapped
		t.Errorf("error %v, cause %v", err, cause)
	}
	wantSeen(t, seen(), "failing error", "sibling cancelled", "group error")
}

func TestADeadlineCoversTheWholeGroup(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		wantError(t, task.Run(ctx, "group", func(_ context.Context, g *task.Group) error {
			g.Go("slow", untilCancelled)
			return nil
		}), context.DeadlineExceeded)
	})
}

func TestMisuseHasADefinedResult(t *testing.T) {
	ctx, one := t.Context(), task.Limit(task.NewLimiter("misuse", 1))
	inGroup := func(f func(context.Context) error) error {
		return task.Run(ctx, "group", func(_ context.Context, g *task.Group) error {
			g.Go("child", f)
			return nil
		}, one)
	}
	wantError(t, task.Run(ctx, "group", nil), task.ErrNilFunc)
	wantError(t, task.Do(ctx, "do", nil, one), task.ErrNilFunc)
	wantError(t, inGroup(nil), task.ErrNilFunc)
	wantError(t, inGroup(func(context.Context) error {
		runtime.Goexit()
		return nil
	}), task.ErrGoexit)
	_, err := task.First[int](ctx, "first", nil)
	wantError(t, err, task.ErrNilFunc)
	_, err = task.First[int](ctx, "first")
	wantError(t, err, task.ErrNoQuorum)

	var ended *task.Group
	_ = task.Run(ctx, "group", func(_ context.Context, g *task.Group) error {
		ended = g
		return nil
	}, one)
	seen := record()
	ended.Go("late", nothing)
	wantError(t, ended.TryGo("late", nothing), task.ErrClosed)
	wantSeen(t, seen(), "late closed", "late closed")
	if l := limiterStats("misuse"); l.InUse != 0 {
		t.Errorf("%d slots leaked", l.InUse)
	}

	defer func() {
		if message, _ := recover().(string); !strings.Contains(message, "at least 1") {
			t.Errorf("a limit of 0 gave %q", message)
		}
	}()
	task.NewLimiter("none", 0)
}

func TestAPanicInTheBodyEndsTheTasksFirst(t *testing.T) {
	seen := record()
	defer func() {
		if got := recover(); got != "oops" {
			t.Errorf("recovered %v", got)
		}
		wantSeen(t, seen(), "child cancelled", "group panic")
	}()
	_ = task.Run(t.Context(), "group", func(_ context.Context, g *task.Group) error {
		g.Go("child", untilCancelled)
		panic("oops")
	})
}

func TestQuorumEndsAsSoonAsItIsDecided(t *testing.T) {
	after := func(seconds int, err error) func(context.Context) (int, error) {
		return func(ctx context.Context) (int, error) {
			select {
			case <-time.After(time.Duration(seconds) * time.Second):
				return seconds, err
			case <-ctx.Done():
				return 0, ctx.Err()
			}
		}
	}
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		got, err := task.Quorum(t.Context(), "q", 2, after(3, nil), after(2, errBoom), after(1, nil), after(60, nil))
		if !slices.Equal(got, []int{1, 3}) || err != nil || time.Since(start) != 3*time.Second {
			t.Errorf("got %v, %v after %v", got, err, time.Since(start))
		}
		start = time.Now()
		_, err = task.Quorum(t.Context(), "q", 2, after(1, errBoom), after(2, errBoom), after(60, nil))
		if !errors.Is(err, task.ErrNoQuorum) || !errors.Is(err, errBoom) || time.Since(start) != 2*time.Second {
			t.Errorf("got %v after %v", err, time.Since(start))
		}
	})
}

func TestLimiterIsFairAndShedsOverload(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limit := task.Limit(task.NewLimiter("fair", 1, task.MaxWaiters(4), task.MaxWait(25*time.Second)))
		seen := record()
		cancelled, cancel := context.WithCancelCause(t.Context())
		for _, name := range []string{"a", "b", "leaver", "c", "slow", "extra"} {
			ctx := t.Context()
			if name == "leaver" {
				ctx = cancelled
			}
			go task.Do(ctx, name, func(context.Context) error { //nolint:errcheck // the events tell
				time.Sleep(10 * time.Second)
				return nil
			}, limit)
			synctest.Wait()
		}
		cancel(task.ErrTimeout) // a cause must not be taken for the limiter's own refusal
		time.Sleep(time.Minute)
		wantSeen(t, seen(), "extra queue-full", "leaver cancelled", "a ok", "b ok", "slow timeout", "c ok")
	})
}

func TestAFailedSubmitNamesItsSubmitter(t *testing.T) {
	sub := events.Subscribe(events.Filter{Kinds: []events.Kind{events.SubmitFailed}}, task.Stream())
	_ = task.Run(t.Context(), "group", func(_ context.Context, g *task.Group) error {
		g.Go("holder", untilCancelled)
		return g.TryGo("refused", nothing)
	}, task.Limit(task.NewLimiter("one", 1)))
	sub.Close()
	got := slices.Collect(sub.Events())
	if len(got) != 1 || got[0].Reason != events.SubmitLimit || !strings.Contains(got[0].Stack[0].Function, t.Name()) {
		t.Errorf("got %+v", got)
	}
}

type key struct{}

func TestSupervisorKeepsValuesDrainsAndThenCancels(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var failures []string
		s := task.NewSupervisor("background", func(ctx context.Context, name string, err error) {
			failures = append(failures, name+" "+ctx.Value(key{}).(string)+" "+err.Error())
		})
		seen := record()
		request, cancel := context.WithCancel(context.WithValue(t.Context(), key{}, "trace"))
		wantError(t, s.Go(request, "failing", func(context.Context) error { return errBoom }), nil)
		wantError(t, s.Go(request, "draining", func(ctx context.Context) error {
			time.Sleep(time.Second)
			return ctx.Err()
		}), nil)
		wantError(t, s.TryGo(request, "endless", untilCancelled), nil)
		cancel()
		synctest.Wait()

		grace, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		wantError(t, s.Shutdown(grace), context.DeadlineExceeded)
		wantError(t, s.Go(t.Context(), "late", nothing), task.ErrClosed)
		wantError(t, s.Shutdown(t.Context()), nil)
		wantSeen(t, seen(), "failing error", "draining ok", "endless cancelled", "late closed")
		wantSeen(t, failures, "failing trace boom", "endless trace context deadline exceeded")
	})
}

// labelsInProfile returns the labels of the calling goroutine, as a profile has them.
func labelsInProfile() string {
	var profile strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&profile, 1)
	for entry := range strings.SplitSeq(profile.String(), "\n\n") {
		if strings.Contains(entry, "labelsInProfile") {
			return regexp.MustCompile(`\{.*\}`).FindString(entry)
		}
	}
	return "not in the profile"
}

func TestTheNameIsALabelBesideTheCallersOwn(t *testing.T) {
	var got []string
	note := func(ctx context.Context) error {
		got = append(got, labelsInProfile())
		return ctx.Err()
	}
	_ = task.Do(t.Context(), "outer", func(ctx context.Context) error {
		_ = task.Do(ctx, "inner", note)
		pprof.Do(ctx, pprof.Labels("tenant", "acme"), func(ctx context.Context) {
			_ = note(ctx)
			_ = task.Run(ctx, "group", func(_ context.Context, g *task.Group) error { return g.TryGo("child", note) })
		})
		return note(ctx)
	})
	_ = note(t.Context())
	wantSeen(t, got, `{"task":"inner"}`, `{"task":"outer", "tenant":"acme"}`,
		`{"task":"child", "tenant":"acme"}`, `{"task":"outer"}`, "")
}

func TestLogHandlerAddsTheTask(t *testing.T) {
	var out strings.Builder
	log := slog.New(task.LogHandler(slog.NewTextHandler(&out, nil))).With("app", "bank")
	_ = task.Do(t.Context(), "outer", func(ctx context.Context) error {
		return task.Do(ctx, "inner", func(ctx context.Context) error {
			log.InfoContext(ctx, "hello")
			return nil
		})
	})
	want := regexp.MustCompile(`app=bank task.name=inner task.id=\d+ task.parent=[1-9]\d* task.age=\S+s\n`)
	if !want.MatchString(out.String()) {
		t.Errorf("got %q", &out)
	}
}

func TestNothingThirdPartyIsLinked(t *testing.T) {
	modules, err := exec.Command("go", "list", "-deps", "-f", "{{with .Module}}{{.Path}}{{end}}", ".").Output()
	got := slices.Compact(strings.Fields(string(modules)))
	if err != nil || !slices.Equal(got, []string{"github.com/vtdiag/vtdiag"}) {
		t.Errorf("links %q: %v", got, err)
	}
}
