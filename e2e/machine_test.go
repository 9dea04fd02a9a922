//go:build linux

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// This file holds what depends on the machine and on who runs the tests.

func isRoot() bool { return os.Geteuid() == 0 }

// need skips the test unless a trial command works here.
func need(t *testing.T, argv ...string) {
	t.Helper()
	if output, err := command(t, argv...).CombinedOutput(); err != nil {
		testtarget.Skip(t, "cannot run "+strings.Join(argv, " ")+": "+err.Error()+": "+string(output))
	}
}

// isolated returns a launcher of argv in new pid and mount namespaces.
func isolated(t *testing.T, argv ...string) *exec.Cmd {
	t.Helper()
	unshare := []string{"unshare", "-pf", "--mount-proc"}
	if !isRoot() {
		unshare = append(unshare, "-r")
	}
	need(t, append(unshare, "true")...)
	return command(t, slices.Concat(unshare, argv)...)
}

// beside returns a command that runs in the namespaces of an isolated process.
func beside(t *testing.T, p *testtarget.Process, argv ...string) *exec.Cmd {
	t.Helper()
	nsenter := []string{"nsenter", "--target", pid(p), "--pid", "--mount"}
	if !isRoot() {
		nsenter = append(nsenter, "--user", "--preserve-credentials")
	}
	need(t, append(nsenter, "true")...)
	return command(t, slices.Concat(nsenter, argv)...)
}

// unprivileged returns arguments that run argv as an ordinary user.
func unprivileged(t *testing.T, argv ...string) []string {
	t.Helper()
	if !isRoot() {
		return argv
	}
	setpriv := []string{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"}
	need(t, append(setpriv, "true")...)
	return slices.Concat(setpriv, argv)
}

// copyBinary returns a copy that the test may change and any user may run.
func copyBinary(t *testing.T, binary string) string {
	t.Helper()
	dir := t.TempDir()
	check(t, os.Chmod(filepath.Dir(dir), 0o755))
	check(t, os.Chmod(dir, 0o755))
	// A descriptor for writing in this process could leak into a parallel
	// test's fork, and executing the copy would then fail with ETXTBSY.
	run(t, command(t, "install", "-m", "755", binary, dir)).output(t)
	return filepath.Join(dir, filepath.Base(binary))
}

// maySampleRunningTasks reports whether perf_event_open, the only source of a
// running task's registers, is sure to be allowed.
func maySampleRunningTasks(t *testing.T) bool {
	t.Helper()
	setting, err := os.ReadFile("/proc/sys/kernel/perf_event_paranoid")
	if err != nil {
		return false
	}
	paranoia, err := strconv.Atoi(strings.TrimSpace(string(setting)))
	check(t, err)
	status, err := os.ReadFile("/proc/self/status")
	check(t, err)
	// The default seccomp filters of container runtimes deny the call.
	return paranoia <= 2 && !strings.Contains(string(status), "Seccomp:\t2")
}
