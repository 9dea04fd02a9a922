//go:build linux

package golang

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/vtdiag/vtdiag/dump"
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
	builds := map[string]testtarget.Options{
		"race":        {Flags: []string{"-race"}},
		"unoptimized": {Flags: []string{"-gcflags=all=-N -l"}},
	}
	for _, toolchain := range testtarget.Toolchains(t) {
		builds[toolchain.Version] = testtarget.Options{Toolchain: toolchain}
	}
	for name, options := range builds {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			target := testtarget.Start(t, testtarget.Build(t, options), "holders")
			checkHolders(t, target, explained(t, target))
		})
	}
}
