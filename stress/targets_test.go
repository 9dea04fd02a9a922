//go:build stress && linux

package stress

import (
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// fifo is the name of a FIFO in each JVM's /tmp.
const fifo = "fifo"

// A kind is a way to start a target.
type kind struct {
	name  string
	start func(*testing.T) target
}

// A target is a running Go program or JVM.
type target struct {
	*testtarget.Process
	tmp string // what a JVM has as /tmp; empty for Go
	// findings are those that a census must lead to, for as long as the target runs.
	findings []dump.FindingKind
}

// kinds returns two kinds for Go, and two for each JDK with long-term support.
func kinds(t *testing.T) []kind {
	t.Helper()
	binary := testtarget.Build(t, testtarget.Options{})
	all := []kind{
		{"go-churn", func(t *testing.T) target { return target{Process: testtarget.Start(t, binary, "churn")} }},
		{"go-leak", func(t *testing.T) target {
			return target{Process: testtarget.Start(t, binary, "fifo-leak", t.TempDir())}
		}},
	}
	for _, jdk := range testtarget.LTSJDKs(t) {
		all = append(all,
			kind{fmt.Sprintf("jdk%d-crowd", jdk.Release), func(t *testing.T) target {
				return startJVM(t, jdk, "crowd", "10000")
			}},
			// This one says on stderr if a signal cuts its sleep in C short.
			kind{fmt.Sprintf("jdk%d-blocked", jdk.Release), func(t *testing.T) target {
				return startJVM(t, jdk, "blocked", "/tmp/"+fifo)
			}},
		)
	}
	return all
}

// hungKinds returns the kinds whose census leads to a search for holders, or for leaks.
func hungKinds(t *testing.T) []kind {
	t.Helper()
	binary := testtarget.Build(t, testtarget.Options{})
	inGo := func(scenario string, want ...dump.FindingKind) kind {
		return kind{"go-" + scenario, func(t *testing.T) target {
			return target{Process: testtarget.Start(t, binary, scenario), findings: want}
		}}
	}
	all := []kind{
		inGo("hang-lock-order", dump.Deadlock), inGo("leak-mixed", dump.Deadlock), inGo("leak-cases", dump.TaskLeak),
		inGo("chan-leak"), // Its findings take longer than a round, but it gains tasks between any two censuses.
	}
	for _, jdk := range testtarget.LTSJDKs(t) {
		all = append(all, kind{fmt.Sprintf("jdk%d-deadlock", jdk.Release), func(t *testing.T) target {
			p := startJVM(t, jdk, "deadlock", "locks")
			p.findings = []dump.FindingKind{dump.Deadlock}
			return p
		}})
	}
	return all
}

// startJVM runs a scenario of package testtarget.
func startJVM(t *testing.T, jdk testtarget.JDK, scenario ...string) target {
	t.Helper()
	tmp := t.TempDir()
	check(t, syscall.Mkfifo(filepath.Join(tmp, fifo), 0o600))
	argv := withTmp(tmp, jdk.Argv(t, steadyThreads, scenario...))
	return target{Process: testtarget.Start(t, argv[0], argv[1:]...), tmp: tmp}
}

// steadyThreads keeps a JVM from starting threads of its own as it goes.
var steadyThreads = []string{"-XX:-UseDynamicNumberOfCompilerThreads"}

// withTmp returns a command line that runs argv with tmp as its /tmp and its current folder.
// A JVM's files there are named by pid, and would clash with those of JVMs outside this namespace.
func withTmp(tmp string, argv []string) []string {
	return append([]string{"unshare", "-m", "sh", "-c", `mount --bind "$0" /tmp && cd /tmp && exec "$@"`, tmp}, argv...)
}

func (p target) isJVM() bool { return p.tmp != "" }

// wantUnharmed checks that p is not stopped and answers. Reading the answer
// fails on any line before it that was not asked for.
func (p target) wantUnharmed(t *testing.T) {
	t.Helper()
	if states := p.ThreadStates(t); strings.ContainsAny(states, "TtZ") {
		t.Fatalf("the target's threads are in the states %s", states)
	}
	if p.isJVM() {
		p.Step(t)
	} else if len(p.Goroutines(t)) == 0 {
		t.Fatal("the target lists no goroutine")
	}
}

// wantQuietEnd ends p, which must succeed and have written nothing on stderr.
func (p target) wantQuietEnd(t *testing.T) {
	t.Helper()
	if stderr := p.Stop(t); stderr != "" {
		t.Errorf("the target wrote on stderr:\n%s", stderr)
	}
}
