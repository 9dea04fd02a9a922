//go:build linux

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// This file holds what makes run -fail-on-pin pass and fail, and what a watch says of its own blind spots.

func wantNoAllClear(t *testing.T, text string) {
	t.Helper()
	if strings.Contains(text, "no pins") {
		t.Errorf("it says that there were no pins:\n%s", text)
	}
}

// runUntil runs a scenario under run with flags, until its trace has a phrase. It returns the result, and the trace.
func runUntil(t *testing.T, phrase, scenario string, flags ...string) (result, string) {
	t.Helper()
	trace := filepath.Join(t.TempDir(), "trace")
	// The scenario exits when its stdin ends.
	const script = `until grep -q "$2" "$1"; do sleep 0.05; done | "$0" "$3" >/dev/null`
	child := []string{"--", "sh", "-c", script, testtarget.Build(t, testtarget.Options{}), trace, phrase, scenario}
	return run(t, vtdiag(t, slices.Concat([]string{"run", "-o", trace}, flags, child)...)), readFile(t, trace)
}

func TestTheGateFailsIfGoTestAnswersFromItsCache(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module example.com/p\n"), 0o600))
	check(t, os.WriteFile(filepath.Join(dir, "p_test.go"), []byte(pinningTest), 0o600))
	goTest := testtarget.GoCommand(t, testtarget.Options{NoCgo: true}, "test", "-vet=off", "./...")
	goTest.Dir = dir
	check(t, goTest.Run())
	cmd := vtdiag(t, append([]string{"run", "-fail-on-pin", "--"}, goTest.Args...)...)
	cmd.Dir, cmd.Env = dir, goTest.Env
	got := run(t, cmd)
	wantPhrases(t, "stdout", got.stdout, "(cached)")
	wantEqual(t, "exit status", got.status, statusFailed)
	wantPhrases(t, "stderr", got.stderr, "no Go program or JVM was watched", "-count=1")
	wantNoAllClear(t, got.stderr)
}

func TestTheGateFailsIfAChildCannotBeRead(t *testing.T) {
	t.Parallel()
	// Nobody without privilege may read the memory of a program whose file they may only execute.
	secret := copyBinary(t, testtarget.Build(t, testtarget.Options{}))
	check(t, os.Chmod(secret, 0o111))
	const script = `exec 3<&0; cat <&3 | "$0" idle & cat | "$1" idle; wait` // Each needs a stdin of its own.
	cmd := command(t, unprivileged(t, copyBinary(t, testtarget.CLI(t)), "run", "-fail-on-pin", "--",
		"sh", "-c", script, copyBinary(t, testtarget.Build(t, testtarget.Options{})), secret)...)
	stdin, err := cmd.StdinPipe()
	check(t, err)
	b := inBackground(t, cmd)
	b.await(t, "no permission")
	check(t, stdin.Close())
	_ = cmd.Wait() // The status is checked next.
	wantEqual(t, "exit status", cmd.ProcessState.ExitCode(), statusFailed)
	wantPhrases(t, "the output", readFile(t, b.log), "1 read failed", "-fail-on-pin: vtdiag could not read")
	wantNoAllClear(t, readFile(t, b.log))
}

func TestTheGateAcceptsTheSitesThatItHasWritten(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "accepted")
	got, trace := runUntil(t, "awaitTicks", "event-loop", "-fail-on-pin", "-write-accept", file)
	wantEqual(t, "status without -accept", got.status, statusFailed)
	wantPhrases(t, "stderr", got.stderr, "added 1 site", "1 pin (locked main.awaitTicks)")
	wantPhrases(t, "the trace", trace, "watched 1 program")
	wantPhrases(t, "the file", readFile(t, file), "# The sites", "\nlocked main.awaitTicks # in gate.go\n")

	got, _ = runUntil(t, "awaitTicks", "event-loop", "-fail-on-pin", "-accept", file)
	wantPassed(t, got, "1 accepted pin")
	got, _ = runUntil(t, "sleepInC", "semaphore", "-fail-on-pin", "-accept", file)
	wantEqual(t, "status with another site", got.status, statusFailed)
	wantPhrases(t, "stderr", got.stderr, "(cgo main.sleepInC)")

	check(t, os.WriteFile(file, []byte("main.awaitTicks\n"), 0o600))
	for _, flag := range []string{"-accept", "-write-accept"} {
		run(t, vtdiag(t, "run", flag, file, "echo", "ran")).wantError(t, statusFailed, file, "line 1")
	}
	run(t, vtdiag(t, "run", "-accept", file+".gone", "echo", "ran")).wantError(t, statusFailed, "-write-accept")
}

// wantPassed checks that a gate has passed, and has said what it left out. On a machine that
// is busy enough it rightly fails for its gaps, which it judges only if no pin counts.
func wantPassed(t *testing.T, got result, leftOut string) {
	t.Helper()
	wantPhrases(t, "stderr", got.stderr, "-fail-on-pin leaves out "+leftOut)
	if !strings.Contains(got.stderr, "-fail-on-pin: the watch had") {
		wantEqual(t, "exit status", got.status, 0)
	}
}

func TestTheGateCountsAWaitForAChildOnlyIfAsked(t *testing.T) {
	t.Parallel()
	got, _ := runUntil(t, "superviseChild", "supervisor", "-fail-on-pin")
	wantPassed(t, got, "")
	wantPhrases(t, "stderr", got.stderr, "for a child")
	got, _ = runUntil(t, "superviseChild", "supervisor", "-fail-on-child-wait")
	wantEqual(t, "exit status", got.status, statusFailed)
	wantPhrases(t, "stderr", got.stderr, "syscall main.superviseChild")
}

func TestALockedEventLoopIsOnePin(t *testing.T) {
	t.Parallel()
	p, seen := fromOutside(testtarget.Options{})(t, "event-loop")
	pinAsControl(t, p, seen)
	p.Step(t)
	testtarget.Await(t, "the loop's pin", func() bool { return countPins(seen(), "main.awaitTicks") > 0 })
	wantEqual(t, "pins", countPins(seen(), "main.awaitTicks"), 1)
}

// stopAWhile stops a command for long enough to leave a serious gap.
func stopAWhile(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	check(t, cmd.Process.Signal(syscall.SIGSTOP))
	time.Sleep(1500 * time.Millisecond)
	check(t, cmd.Process.Signal(syscall.SIGCONT))
}

func TestAWatchThatWasStoppedTellsOfTheGap(t *testing.T) {
	t.Parallel()
	p := start(t, "semaphore")
	b := inBackground(t, vtdiag(t, "pins", pid(p)))
	b.await(t, "pinned")
	stopAWhile(t, b.cmd)
	b.await(t, "a gap of")
	wantPhrases(t, "the closing lines", b.interrupt(t), "the watch had")
}

func TestTheGateFailsIfItWasStoppedWhileNoProgramRan(t *testing.T) {
	t.Parallel()
	cmd := vtdiag(t, "run", "-fail-on-pin", "--", "sh", "-c", "echo ready; cat")
	stdin, err := cmd.StdinPipe()
	check(t, err)
	b := inBackground(t, cmd)
	b.await(t, "ready")
	stopAWhile(t, cmd)
	check(t, stdin.Close())
	_ = cmd.Wait() // The status is checked next.
	wantEqual(t, "exit status", cmd.ProcessState.ExitCode(), statusFailed)
	wantPhrases(t, "the output", readFile(t, b.log), "-fail-on-pin: the watch had")
}

func TestAWatchShortOfDescriptorsGivesNoAllClear(t *testing.T) {
	t.Parallel()
	need(t, "prlimit", "--nofile=12", "true")
	p := start(t, "semaphore")
	for limit := 8; limit <= 16; limit++ {
		limited := []string{"prlimit", "--nofile=" + strconv.Itoa(limit), testtarget.CLI(t)}
		got := run(t, command(t, append(limited, "run", "-fail-on-pin", "--", "sh", "-c",
			`sleep 0.2 | "$0" semaphore`, testtarget.Build(t, testtarget.Options{}))...))
		if got.status == 0 {
			t.Errorf("with %d descriptors the gate passes:\n%s", limit, got.stderr)
		}
		got = run(t, command(t, append(limited, "pins", pid(p), "-duration", "500ms")...))
		wantNoAllClear(t, got.stdout)
	}
}

func TestRunChangesItsFileOnlyOnceTheCommandRuns(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	old, absent, script := filepath.Join(dir, "old"), filepath.Join(dir, "absent"), filepath.Join(dir, "script")
	earlier := strings.Repeat("an earlier trace\n", 100)
	check(t, os.WriteFile(old, []byte(earlier), 0o600))
	check(t, os.WriteFile(script, []byte("#!/no/such/interpreter\n"), 0o700))
	for _, name := range []string{"no-such-command", script} {
		for _, file := range []string{old, absent} {
			run(t, vtdiag(t, "run", "-o", file, "--", name)).wantError(t, statusFailed, name)
		}
	}
	wantEqual(t, "the old file", readFile(t, old), earlier)
	if _, err := os.Stat(absent); err == nil {
		t.Error("a file was left behind")
	}

	run(t, command(t, "sh", "-c", `"$0" run -o /dev/stdout true >> "$1"`, testtarget.CLI(t), old)).output(t)
	wantPhrases(t, "the file behind stdout", readFile(t, old), earlier+"vtdiag: ")
	run(t, vtdiag(t, "run", "-o", old, "true")).output(t)
	if text := readFile(t, old); !strings.HasPrefix(text, "vtdiag: ") || strings.Contains(text, "earlier") {
		t.Errorf("after a run the file has:\n%s", text)
	}
}

// stalledPipe returns the writing end of a pipe that is full.
func stalledPipe(t *testing.T) *os.File {
	t.Helper()
	r, w, err := os.Pipe()
	check(t, err)
	t.Cleanup(func() { _, _ = r.Close(), w.Close() })
	size, err := unix.FcntlInt(w.Fd(), unix.F_GETPIPE_SZ, 0)
	check(t, err)
	_, err = w.Write(make([]byte, size))
	check(t, err)
	return w
}

func TestATraceWithAStalledOutputEndsAtItsDuration(t *testing.T) {
	t.Parallel()
	for _, args := range [][]string{
		{"pins", "-duration", "100ms", pid(start(t, "semaphore"))},
		{"run", "-duration", "100ms", "-o", "/dev/stdout", "true"},
	} {
		cmd := vtdiag(t, args...)
		cmd.Stdout = stalledPipe(t)
		run(t, cmd).wantError(t, statusFailed, "the output of the trace is blocked")
	}
}

func TestRunWithAStalledOutputEndsAtTheFirstSignal(t *testing.T) {
	t.Parallel()
	cmd := vtdiag(t, "run", "--", "sh", "-c", "echo ready; exec sleep 600")
	stdout, err := cmd.StdoutPipe()
	check(t, err)
	cmd.Stderr = stalledPipe(t)
	check(t, cmd.Start())
	_, err = stdout.Read(make([]byte, 1))
	check(t, err)
	check(t, cmd.Process.Signal(syscall.SIGTERM))
	_ = cmd.Wait() // The status is checked next.
	wantEqual(t, "exit status", cmd.ProcessState.ExitCode(), 128+int(syscall.SIGTERM))
}

func TestAClosedPipeChangesNoVerdictOfRun(t *testing.T) {
	t.Parallel()
	r, w, err := os.Pipe()
	check(t, err)
	defer w.Close()
	check(t, r.Close())
	cmd := vtdiag(t, "run", "-o", "/dev/stdout", "true")
	cmd.Stdout = w
	run(t, cmd).output(t)
	cmd = vtdiag(t, "run", "-fail-on-pin", "-o", "/dev/stdout", "true")
	cmd.Stdout = w
	run(t, cmd).wantError(t, statusFailed, "-fail-on-pin")
}
