//go:build linux

package golang

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/proc"
	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// explained returns the tasks of a look at the target, with their holders.
func explained(t *testing.T, target *testtarget.Process) map[string]dump.Task {
	t.Helper()
	p := openProcess(t, target.PID)
	look, err := p.Look(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if err := p.Explain(t.Context(), look.Dump); err != nil {
		t.Fatal(err)
	}
	tasks := map[string]dump.Task{}
	for task := range look.All() {
		tasks[strconv.FormatUint(task.ID, 10)] = task
	}
	return tasks
}

// checkHolders compares the holders in tasks with those that the target has reported.
func checkHolders(t *testing.T, target *testtarget.Process, tasks map[string]dump.Task) {
	t.Helper()
	for _, detail := range target.Ready {
		name, ids, _ := strings.Cut(detail, "=")
		waiter, holders, _ := strings.Cut(ids, ":")
		wait := tasks[waiter].Wait
		if wait == nil || wait.Object == "" {
			t.Errorf("%s: the waiter is not seen to wait: %+v", name, tasks[waiter])
			continue
		}
		var got []string
		for _, holder := range wait.Holders {
			got = append(got, strconv.FormatUint(holder.Task, 10))
			if !holder.Inferred || !strings.HasPrefix(holder.Site.Function, "main.") {
				t.Errorf("%s: the holder is not marked as inferred, with a site: %+v", name, holder)
			}
		}
		want := strings.FieldsFunc(holders, func(r rune) bool { return r == ',' })
		if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
			t.Errorf("%s: the holders are %v, want %v", name, got, want)
		}
	}
}

func TestEachHolderIsFoundAndNoDecoy(t *testing.T) {
	// Other tests use the same builds.
	builds := map[string]testtarget.Options{
		"race":        {Flags: []string{"-race"}},
		"unoptimized": {Flags: []string{"-gcflags=all=-N -l"}},
	}
	for _, toolchain := range testtarget.Toolchains(t) {
		builds[toolchain.Version] = testtarget.Options{Toolchain: toolchain}
		builds[toolchain.Version+" stripped PIE"] = testtarget.Options{
			Toolchain: toolchain, Flags: []string{"-buildmode=pie", "-ldflags=-s -w"},
		}
	}
	for name, options := range builds {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			target := testtarget.Start(t, testtarget.Build(t, options), "holders")
			checkHolders(t, target, explained(t, target))
		})
	}
}

func TestTheSiteIsTheLineThatTookTheLock(t *testing.T) {
	t.Parallel()
	target := testtarget.Start(t, testtarget.Build(t, testtarget.Options{}), "holders")
	tasks := explained(t, target)
	for name, want := range map[string]string{
		"switch": "v.mu.Lock()", "wrapper": "v.countAndLock()", "transaction": "v.store.begin()",
		"try": "v.mu.TryLock()", "once": "globalOnce.Do(", "reader-behind-writer": "v.rw.Lock()",
	} {
		waiter, _, _ := strings.Cut(target.Detail(t, name), ":")
		site := tasks[waiter].Wait.Holders[0].Site
		source, err := os.ReadFile(filepath.Join("../testtarget/testdata/target", filepath.Base(site.File)))
		if err != nil {
			testtarget.Skip(t, "the target's source is missing: "+err.Error())
		}
		if line := strings.Split(string(source), "\n")[site.Line-1]; !strings.Contains(line, want) {
			t.Errorf("%s: the site %v is %q, want %s", name, site, line, want)
		}
	}
}

func TestOneHolderIsFoundInACrowdWithItsStack(t *testing.T) {
	t.Parallel()
	target := testtarget.Start(t, testtarget.Build(t, testtarget.Options{}), "holder-crowd", "5000")
	checkHolders(t, target, explained(t, target))
}

func TestARunningHolderIsFound(t *testing.T) {
	target := testtarget.Start(t, testtarget.Build(t, testtarget.Options{}), "running-holder")
	sampler, err := proc.NewSampler(target.PID)
	if err != nil {
		testtarget.Skip(t, err.Error())
	}
	sampler.Close()
	checkHolders(t, target, explained(t, target))
}

func TestAHolderThatHasLeftItsWaitIsNotNamed(t *testing.T) {
	t.Parallel()
	target := testtarget.Start(t, testtarget.Build(t, testtarget.Options{}), "holders")
	p := openProcess(t, target.PID)
	look, err := p.Look(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	id := func(name string, part int) uint64 {
		n, _ := strconv.ParseUint(strings.Split(target.Detail(t, name), ":")[part], 10, 64)
		return n
	}
	tasks := tasksByID(look.Dump, []uint64{id("plain", 0), id("plain", 1), id("defer", 0)})
	// The dump now says that the holder waits for another lock, as it might have a moment ago.
	stale := *tasks[id("defer", 0)].Wait
	tasks[id("plain", 1)].Wait = &stale
	if err := p.Explain(t.Context(), look.Dump); err != nil {
		t.Fatal(err)
	}
	if got, control := tasks[id("plain", 0)].Wait.Holders, stale.Holders; len(got) != 0 || len(control) != 1 {
		t.Errorf("the holders are %v, want none; those of the other lock are %v, want one", got, control)
	}
}
