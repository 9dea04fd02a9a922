//go:build linux

package e2e

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/testtarget"
)

var strippedAgent = testtarget.Options{Agent: true, Flags: []string{"-ldflags=-s -w"}}

func TestADumpFromOutsideNamesTasks(t *testing.T) {
	for name, flags := range map[string][]string{
		"stripped":    strippedAgent.Flags,
		"unoptimised": {"-gcflags=github.com/vtdiag/...=-N -l"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			began := time.Now()
			p := testtarget.Start(t, testtarget.Build(t, testtarget.Options{Agent: true, Flags: flags}), "tasks")
			var names []string
			for _, task := range dumpJSON(t, p).Tasks {
				if task.Pin == nil {
					continue // the agent
				}
				names = append(names, task.Name)
				if task.Name == "" {
					continue
				}
				query, fetch := task.Scopes[0], task.Scopes[1]
				if query.Parent != fetch.ID || fetch.ParentName != "request" ||
					query.Age <= 0 || query.Age > time.Since(began) {
					t.Errorf("scopes %+v", task.Scopes)
				}
			}
			slices.Sort(names)
			wantEqual(t, "names of the pinned", names, []string{"", "query", "query", "query"})

			_, tree, _ := strings.Cut(dumpText(t, p, "-all"), "Groups and tasks:\n")
			wantPhrases(t, "the tree", tree,
				"├─ request (group) ×3", "│  ├─ wait ×6", "│  └─ fetch ×3", "│     └─ query ×3",
				"3 pinned (syscall)", "└─ background\n", "   └─ audit, task ")
		})
	}
}

func TestAPinNamesItsTask(t *testing.T) {
	for _, watch := range []watcher{fromOutside(strippedAgent), inProcess(strippedAgent)} {
		_, seen := watch(t, "tasks")
		testtarget.Await(t, "a named pin", func() bool {
			return slices.ContainsFunc(seen(), func(e events.Event) bool {
				return e.Kind == events.Pinned && e.Task.Name == "query" && e.Task.Parent != 0 && e.Task.Age > 0
			})
		})
	}
}

func TestLimiterDeadlock(t *testing.T) {
	binary := testtarget.Build(t, strippedAgent)
	for _, kind := range []string{"direct", "nested"} {
		p := testtarget.Start(t, binary, "deadlock", kind)
		d := dumpJSON(t, p)
		wantFindings(t, d, dump.LimiterDeadlock)
		wantPhrases(t, kind, d.Findings[0].Message, `"db" (2 slots)`)
		wantEqual(t, kind+": culprits", len(d.Findings[0].Culprits), 2)
		wantEqual(t, kind+": listed without -all", len(d.Tasks), d.Summary.Mounted)
		inBackground(t, vtdiag(t, "pins", pid(p))).await(t, "critical limiter-deadlock")
	}
	full := dumpJSON(t, testtarget.Start(t, binary, "saturated"))
	wantEqual(t, "findings of a limiter that is only full", full.Findings, []dump.Finding{})
}

func TestAPanicEmitsItsEndAndThenCrashes(t *testing.T) {
	p, seen := inProcess(strippedAgent)(t, "panic")
	status, stderr := p.Wait(t)
	wantEqual(t, "exit status", status, 2)
	wantPhrases(t, "stderr", stderr, "panic: oops\n", "main.panicInTask")
	if all := seen(); len(all) != 3 || all[2].Task.Name != "doomed" || all[2].Outcome != events.Panic {
		t.Errorf("got %+v", all)
	}
}

func TestHomescreenExample(t *testing.T) {
	p := testtarget.Start(t, testtarget.Command(t, "examples/homescreen"), "-listen=127.0.0.1:0", "-trace-pinned=full")
	get := func(query, traceID string) (int, time.Duration) {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+p.Ready[0]+"/home"+query, nil)
		check(t, err)
		request.Header.Set("X-Trace-Id", traceID)
		start := time.Now()
		response, err := http.DefaultClient.Do(request)
		check(t, err)
		defer response.Body.Close()
		_, _ = io.Copy(io.Discard, response.Body)
		return response.StatusCode, time.Since(start)
	}
	if status, took := get("", "good"); status != http.StatusOK || took < 800*time.Millisecond {
		t.Errorf("status %d after %v", status, took)
	}
	if status, _ := get("?fail=details", "bad"); status != http.StatusBadGateway {
		t.Errorf("status %d with a failing backend", status)
	}
	check(t, syscall.Kill(p.PID, syscall.SIGTERM))
	_, stderr := p.Wait(t)

	var order []string
	for line := range strings.Lines(stderr) {
		if _, message, ok := strings.Cut(line, " msg="); ok {
			message, _, _ = strings.Cut(message, " task.name")
			what, traceID, _ := strings.Cut(message, " trace_id=")
			order = append(order, traceID+": "+what)
		}
	}
	// The answer waits for neither the audit nor, after a failure, the balances.
	wantEqual(t, "the log", order, []string{
		"good: fetched service=accounts", "good: fetched service=details",
		"good: fetched service=balances", "good: audited",
		"bad: fetched service=accounts", `bad: cancelled service=balances cause="details is down"`, "bad: audited",
	})
	wantPhrases(t, "stderr", stderr, "pinned (locked)", "> main.writeAudit", `"audit"`, "2 pins at 1 site")
}
