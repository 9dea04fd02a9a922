//go:build linux

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/vtdiag/vtdiag/internal/testtarget"
)

const pinningTest = `package p

import ("syscall"; "testing")

func TestPin(*testing.T) {
	left := syscall.Timespec{Nsec: 900e6}
	for syscall.Nanosleep(&left, &left) != nil {
	}
}
`

func TestRunTracesGoTestButNotTheBuildTools(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module example.com/p\n"), 0o600))
	check(t, os.WriteFile(filepath.Join(dir, "p_test.go"), []byte(pinningTest), 0o600))
	toolchains := testtarget.Toolchains(t)
	for _, toolchain := range toolchains[:min(2, len(toolchains))] {
		opts := testtarget.Options{Toolchain: toolchain, NoCgo: true}
		goTest := testtarget.GoCommand(t, opts, "test", "-count=1", "-vet=off", "./...")
		cmd := vtdiag(t, append([]string{"run", "-fail-on-pin", "-trace-pinned=full", "--"}, goTest.Args...)...)
		cmd.Dir, cmd.Env = dir, goTest.Env
		got := run(t, cmd)
		wantEqual(t, "exit status", got.status, statusFailed)
		wantPhrases(t, "stdout", got.stdout, "ok")
		wantPhrases(t, "stderr", got.stderr, "> example.com/p.TestPin", "1 pin at 1 site", "-fail-on-pin")
	}
}

func TestRunPassesOnStdinAndTheExitStatus(t *testing.T) {
	t.Parallel()
	cmd := vtdiag(t, "run", "-fail-on-pin", "sh", "-c", "cat; exit 7")
	cmd.Stdin = strings.NewReader("hello")
	got := run(t, cmd)
	wantEqual(t, "exit status", got.status, 7)
	wantEqual(t, "stdout", got.stdout, "hello")
	wantEqual(t, "status after a signal", run(t, vtdiag(t, "run", "--", "sh", "-c", "kill -9 $$")).status, 128+9)
	wantEqual(t, "status without a gate", run(t, vtdiag(t, "run", "--", "true")).status, 0)
	run(t, vtdiag(t, "run", "--", "no-such-command")).wantError(t, statusFailed, "no-such-command")
	run(t, vtdiag(t, "run")).wantError(t, statusUsage, "give a command")
}

func TestRunPassesOnSignals(t *testing.T) {
	t.Parallel()
	script := `trap 'echo got; exit 0' TERM; echo ready; while sleep 0.01; do :; done`
	b := inBackground(t, vtdiag(t, "run", "--", "sh", "-c", script))
	b.await(t, "ready")
	check(t, b.cmd.Process.Signal(syscall.SIGTERM))
	wantPhrases(t, "the output", b.wait(t), "got", "no Go program or JVM was watched")
}

func TestRunFindsAnOrphan(t *testing.T) {
	t.Parallel()
	trace := filepath.Join(t.TempDir(), "trace")
	// The subshell exits at once. The shell and the orphan both last until the orphan's first pin is reported.
	const script = `await() { while [ -d "${1%/*}" ] && ! grep -q sleepInC "$1"; do sleep 0.02; done; }
		(await "$1" 2>/dev/null | "$0" semaphore >/dev/null 2>&1 &); await "$1"`
	binary := testtarget.Build(t, testtarget.Options{})
	got := run(t, vtdiag(t, "run", "-o", trace, "-format", "json", "--", "sh", "-c", script, binary, trace))
	wantEqual(t, "exit status", got.status, 0)
	wantPhrases(t, "stderr", got.stderr, "watched 1 program")
	if pins := decodeEvents(t, readFile(t, trace)); len(pins) == 0 || pins[0].Site.Function != "main.sleepInC" {
		t.Errorf("got %+v", pins)
	}
}

func TestRunSeesALateExecAmongManyIdleDescendants(t *testing.T) {
	t.Parallel()
	trace := filepath.Join(t.TempDir(), "trace")
	// The sleep makes the exec late. Each reader waits for the pipe's end, which comes once the pin has been reported.
	const script = `until grep -q sleepInC "$1"; do sleep 0.05; done | {
		exec 3<&0; for i in $(seq 100); do cat <&3 & done; sh -c 'sleep 1.5; exec "$0" semaphore' "$0" >/dev/null; }`
	binary := testtarget.Build(t, testtarget.Options{})
	run(t, vtdiag(t, "run", "-o", trace, "--", "sh", "-c", script, binary, trace)).output(t)
	wantPhrases(t, "the trace", readFile(t, trace), "pinned (cgo)", "at 1 site")
}
