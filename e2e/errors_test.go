//go:build linux

package e2e

import (
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// noSuchPID is above the largest pid that Linux can be set to give out.
const noSuchPID = "4194305"

func TestWrongUsage(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ args, phrases []string }{
		"unknown command": {[]string{"dunp"}, []string{"dunp"}},
		"unknown flag":    {[]string{"dump", noSuchPID, "-everything"}, []string{"everything"}},
		"unknown format":  {[]string{"dump", noSuchPID, "-format", "xml"}, []string{"xml", "text", "json"}},
		"no pid":          {[]string{"dump"}, []string{"pid"}},
		"two pids":        {[]string{"dump", noSuchPID, noSuchPID}, []string{"pid"}},
		"pid zero":        {[]string{"dump", "0"}, []string{"pid"}},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, vtdiag(t, test.args...)).wantError(t, statusUsage, test.phrases...)
		})
	}
}

func TestNoSuchProcess(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	got := run(t, vtdiag(t, "dump", noSuchPID, "-o", filepath.Join(dir, "dump.txt")))
	got.wantError(t, statusFailed, noSuchPID, "no such process")
	wantFiles(t, dir)
}

func TestNotGo(t *testing.T) {
	t.Parallel()
	p := startBinary(t, "sh", "-c", "echo ready; read line")
	run(t, vtdiag(t, "dump", pid(p))).wantError(t, statusFailed, pid(p), "not a Go")
}

func TestTooOldGoIsRefusedByName(t *testing.T) {
	t.Parallel()
	old := testtarget.TooOldToolchain(t)
	p := startBinary(t, testtarget.Build(t, testtarget.Options{Toolchain: old, NoCgo: true}), "idle")
	run(t, vtdiag(t, "dump", pid(p))).wantError(t, statusFailed, old.Version, "1.21")
}

func TestZombie(t *testing.T) {
	t.Parallel()
	p := start(t, "idle")
	check(t, syscall.Kill(p.PID, syscall.SIGKILL))
	testtarget.Await(t, "a zombie", func() bool { return p.ThreadStates(t) == "Z" })
	run(t, vtdiag(t, "dump", pid(p))).wantError(t, statusFailed, pid(p), "zombie")
}

func TestNoPermissionNamesTheFix(t *testing.T) {
	t.Parallel()
	// Even its own user may not read a process whose executable is unreadable.
	binary := copyBinary(t, testtarget.Build(t, testtarget.Options{}))
	check(t, os.Chmod(binary, 0o111))
	p := startBinary(t, binary, "idle")
	cmd := command(t, unprivileged(t, copyBinary(t, testtarget.CLI(t)), "dump", pid(p))...)
	run(t, cmd).wantError(t, statusFailed, "permission", "sudo", "CAP_SYS_PTRACE")
}

// The delays spread the target's death over the phases of a dump. Whichever
// one it hits, the result is a whole dump or a clean failure.
func TestProcessExitsWhileItIsRead(t *testing.T) {
	for delay := range 20 {
		t.Run(strconv.Itoa(delay)+"ms", func(t *testing.T) {
			p := start(t, "pinned", "100")
			dir := t.TempDir()
			path := filepath.Join(dir, "dump.json")
			cmd := vtdiag(t, "dump", pid(p), "-all", "-format", "json", "-o", path)

			killed := make(chan error, 1)
			time.AfterFunc(time.Duration(delay)*time.Millisecond, func() { killed <- syscall.Kill(p.PID, syscall.SIGKILL) })
			r := run(t, cmd)
			check(t, <-killed)

			if r.status != 0 {
				r.wantError(t, statusFailed, pid(p), "exited")
				wantFiles(t, dir)
			} else if d := decode(t, readFile(t, path)); len(d.Notes) == 0 {
				wantPins(t, d, pins{"syscall readEmptyPipe": 100})
			}
		})
	}
}

func TestClosedStdout(t *testing.T) {
	t.Parallel()
	reader, writer, err := os.Pipe()
	check(t, err)
	defer writer.Close()
	check(t, reader.Close())
	cmd := vtdiag(t, "dump", pid(start(t, "idle")))
	cmd.Stdout = writer
	run(t, cmd).wantSilentEnd(t)
}

func TestStdoutOnAFullDisk(t *testing.T) {
	t.Parallel()
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	check(t, err)
	defer full.Close()
	cmd := vtdiag(t, "dump", pid(start(t, "idle")))
	cmd.Stdout = full
	run(t, cmd).wantError(t, statusFailed, "no space")
}

// A limit on file size fails a write halfway, as a full disk does.
func TestFailedWriteKeepsTheOldFile(t *testing.T) {
	t.Parallel()
	need(t, "prlimit", "--version")
	p := start(t, "pinned", "10")
	dir := t.TempDir()
	path := filepath.Join(dir, "dump.txt")
	check(t, os.WriteFile(path, []byte("old"), 0o600))

	cmd := command(t, "prlimit", "--fsize=100", testtarget.CLI(t), "dump", pid(p), "-o", path)
	run(t, cmd).wantError(t, statusFailed, "dump.txt", "too large")
	wantEqual(t, "the file", readFile(t, path), "old")
	wantFiles(t, dir, "dump.txt")
}

func TestOutputFolderIsMissing(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "missing", "dump.txt")
	run(t, vtdiag(t, "dump", pid(start(t, "idle")), "-o", path)).wantError(t, statusFailed, "missing", "no such file")
}
