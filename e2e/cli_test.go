//go:build linux

package e2e

import (
	"context"
	"encoding/json"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// The exit statuses of the command's contract.
const (
	statusFailed = 1
	statusUsage  = 2
)

// A result is what a command left behind.
type result struct {
	status         int
	stdout, stderr string
}

// command returns a command that is killed if it hangs.
func command(t *testing.T, argv ...string) *exec.Cmd {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.WaitDelay = 10 * time.Second
	return cmd
}

func vtdiag(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	return command(t, append([]string{testtarget.CLI(t)}, args...)...)
}

// run runs cmd to its end, and captures stdout unless cmd has one.
func run(t *testing.T, cmd *exec.Cmd) result {
	t.Helper()
	var stdout, stderr strings.Builder
	if cmd.Stdout == nil {
		cmd.Stdout = &stdout
	}
	cmd.Stderr = &stderr
	err := cmd.Run()
	if cmd.ProcessState == nil || cmd.ProcessState.Success() { // Any other error is only the exit status.
		check(t, err)
	}
	return result{status: cmd.ProcessState.ExitCode(), stdout: stdout.String(), stderr: stderr.String()}
}

// output returns the stdout of a command that must have succeeded in silence.
func (r result) output(t *testing.T) string {
	t.Helper()
	if r.status != 0 || r.stderr != "" {
		t.Fatalf("exit status %d, stderr:\n%s", r.status, r.stderr)
	}
	return r.stdout
}

// wantError checks for the status, an empty stdout, and one line on stderr
// that has each of the phrases.
func (r result) wantError(t *testing.T, status int, phrases ...string) {
	t.Helper()
	wantEqual(t, "exit status", r.status, status)
	wantEqual(t, "stdout", r.stdout, "")
	if line, rest, ended := strings.Cut(r.stderr, "\n"); line == "" || !ended || rest != "" {
		t.Errorf("stderr = %q, want one line", r.stderr)
	}
	wantPhrases(t, "stderr", r.stderr, phrases...)
}

func pid(p *testtarget.Process) string { return strconv.Itoa(p.PID) }

func dumpText(t *testing.T, p *testtarget.Process, flags ...string) string {
	t.Helper()
	return run(t, vtdiag(t, slices.Concat([]string{"dump", pid(p)}, flags)...)).output(t)
}

// dumpJSON dumps p, and checks what must hold for every dump.
func dumpJSON(t *testing.T, p *testtarget.Process, flags ...string) *dump.Dump {
	t.Helper()
	d := decode(t, dumpText(t, p, append(flags, "-format", "json")...))
	wantEqual(t, "process.pid", d.Process.PID, p.PID)
	return d
}

func decode(t *testing.T, text string) *dump.Dump {
	t.Helper()
	var d dump.Dump
	if err := json.Unmarshal([]byte(text), &d); err != nil {
		t.Fatalf("%v in:\n%.2000s", err, text)
	}
	d.Tasks, d.Unmounted = slices.Collect(d.All()), nil
	wantConsistent(t, &d)
	return &d
}

// start runs a scenario of the default build in which every task blocks.
func start(t *testing.T, args ...string) *testtarget.Process {
	t.Helper()
	return startBinary(t, testtarget.Build(t, testtarget.Options{}), args...)
}

func startBinary(t *testing.T, binary string, args ...string) *testtarget.Process {
	t.Helper()
	p := testtarget.Start(t, binary, args...)
	p.Settle(t, 0)
	return p
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func wantPhrases(t *testing.T, what, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%s lacks %q:\n%s", what, phrase, text)
		}
	}
}
