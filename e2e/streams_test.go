//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

const oldRecording = "../events/jfr/testdata/v1.jfr"

// shell runs a script in dir, with vtdiag as $0.
func shell(t *testing.T, dir, script string, args ...string) result {
	t.Helper()
	cmd := command(t, append([]string{"sh", "-c", script, vtdiag(t).Path}, args...)...)
	cmd.Dir = dir
	return run(t, cmd)
}

func TestEveryNameOfADescriptorIsAppendedTo(t *testing.T) {
	t.Parallel()
	p := start(t, "pinned", "1")
	for _, name := range []string{
		"/dev/stdout", "/dev/stderr", "/dev/fd/3", "/proc/self/fd/1", "/proc/thread-self/fd/1", "link", "fds/3",
	} {
		// Without O_APPEND, what follows lands in the right place only if the offset is shared.
		for _, redirect := range []string{">", ">>"} {
			dir := t.TempDir()
			script := `ln -s /dev/stdout link; ln -s /dev/fd fds
				{ echo before; "$0" dump "$1" -o "$2"; echo after; } ` + redirect + ` log 2>&1 3>&1`
			shell(t, dir, script, pid(p), name).output(t)
			wantBetween(t, name+redirect, readFile(t, dir+"/log"), "main.readEmptyPipe")
		}
	}
	t.Run("of another process", func(t *testing.T) {
		dir := t.TempDir()
		shell(t, dir, `exec >>log; echo before; "$0" dump "$1" -o /proc/$$/fd/1; echo after`, pid(p)).output(t)
		wantBetween(t, "the log", readFile(t, dir+"/log"), "main.readEmptyPipe")
	})
	t.Run("in other commands", func(t *testing.T) {
		recording, err := filepath.Abs(oldRecording)
		check(t, err)
		for _, test := range []struct{ args, phrase string }{
			{`print "$2" -o out.folded`, ";"},
			{`record "$1" -duration 1ms -o /dev/fd/3`, "FLR"},
		} {
			dir := t.TempDir()
			script := `ln -s /dev/fd/3 out.folded; exec 3>log; echo before >&3; "$0" ` + test.args + `; echo after >&3`
			shell(t, dir, script, pid(p), recording).output(t)
			wantBetween(t, test.args, readFile(t, dir+"/log"), test.phrase)
		}
	})
}

// wantBetween checks that log has phrase between the lines "before" and "after".
func wantBetween(t *testing.T, what, log, phrase string) {
	t.Helper()
	if !strings.HasPrefix(log, "before\n") || !strings.Contains(log, phrase) || !strings.HasSuffix(log, "after\n") {
		t.Errorf("%s: the log is %.500q", what, log)
	}
}

func TestADescriptorThatIsNotOpenForWritingIsRefused(t *testing.T) {
	t.Parallel()
	p, dir := start(t, "idle"), t.TempDir()
	check(t, os.WriteFile(dir+"/in", []byte("precious"), 0o600))
	for _, name := range []string{"/dev/stdin", "/dev/fd/3", "/dev/fd/99"} {
		shell(t, dir, `"$0" dump "$1" -o "$2" <in`, pid(p), name).wantError(t, statusFailed, name, "open for writing")
	}
	wantEqual(t, "the file", readFile(t, dir+"/in"), "precious")
}

func TestPrintLeavesItsInputAlone(t *testing.T) {
	t.Parallel()
	dir, content := t.TempDir(), readFile(t, oldRecording)
	check(t, os.WriteFile(dir+"/in.folded", []byte(content), 0o600))
	check(t, os.Symlink("in.folded", dir+"/soft.folded"))
	check(t, os.Link(dir+"/in.folded", dir+"/hard.folded"))
	for _, args := range []string{
		"in.folded -o in.folded", "in.folded -o soft.folded", "soft.folded -o in.folded", "in.folded -o hard.folded",
		"- -o in.folded <in.folded", "/dev/stdin -o in.folded <in.folded", "in.folded >>in.folded",
	} {
		shell(t, dir, `"$0" print `+args).wantError(t, statusFailed, "is also the input")
		if readFile(t, dir+"/in.folded") != content {
			t.Fatalf("print %s has changed its input", args)
		}
	}
	shell(t, dir, `"$0" print in.folded -o other.folded`).output(t)
}

// wantSilentEnd checks that a command has ended as one does whose reader has left.
func (r result) wantSilentEnd(t *testing.T) {
	t.Helper()
	wantEqual(t, "exit status", r.status, 128+int(syscall.SIGPIPE))
	wantEqual(t, "stderr", r.stderr, "")
}

func TestNoCommandComplainsOfAClosedPipe(t *testing.T) {
	t.Parallel()
	p, dir := start(t, "pinned", "1"), t.TempDir()
	for i, args := range [][]string{
		{"dump", pid(p), "-format", "json"},
		{"dump", pid(p), "-o", "/dev/stdout"},
		{"pins", pid(p)},
		{"print", oldRecording},
		{"print", oldRecording, "-summary"},
		{"record", pid(p), "-o", "/dev/stdout"},
		{"record", pid(p), "-duration", "1ms", "-o", dir + "/a.jfr"},
		{"profile", pid(p), "-duration", "50ms", "-no-ebpf", "-o", dir + "/a.folded"},
		{"demo"},
		{"completion", "bash"},
	} {
		t.Run(fmt.Sprint(args[0], i), func(t *testing.T) {
			reader, writer, err := os.Pipe()
			check(t, err)
			defer writer.Close()
			check(t, reader.Close())
			cmd := vtdiag(t, args...)
			cmd.Stdout = writer
			run(t, cmd).wantSilentEnd(t)
		})
	}
}
