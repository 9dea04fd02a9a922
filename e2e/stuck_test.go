//go:build linux

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/vtdiag/vtdiag/internal/testtarget"
)

func newFIFO(t *testing.T) string {
	t.Helper()
	name := filepath.Join(t.TempDir(), "fifo.folded")
	check(t, syscall.Mkfifo(name, 0o600))
	return name
}

// fullPipe returns the writing end of a pipe that has no room, and that nobody reads.
func fullPipe(t *testing.T) *os.File {
	t.Helper()
	reader, writer, err := os.Pipe()
	check(t, err)
	t.Cleanup(func() { _, _ = reader.Close(), writer.Close() })
	size, err := unix.FcntlInt(writer.Fd(), unix.F_GETPIPE_SZ, 0)
	check(t, err)
	_, err = writer.Write(make([]byte, size))
	check(t, err)
	return writer
}

// awaitKernelWait waits until a thread of cmd sleeps in a kernel function whose name has one of the parts.
func awaitKernelWait(t *testing.T, cmd *exec.Cmd, parts ...string) {
	t.Helper()
	testtarget.Await(t, "a wait in "+parts[0], func() bool {
		files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/wchan", cmd.Process.Pid))
		return slices.ContainsFunc(files, func(file string) bool {
			function, _ := os.ReadFile(file) // The thread may have ended.
			return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(string(function), part) })
		})
	})
}

// The commands of a test wait side by side, since each takes some seconds to give up.
func TestTheFirstSignalEndsACommandThatIsStuck(t *testing.T) {
	t.Parallel()
	p := start(t, "pinned", "1")
	var stuck []background
	for _, args := range [][]string{
		{"dump", newFIFO(t)},
		{"print", newFIFO(t)},
		{"dump", pid(p), "-o", newFIFO(t)},
		{"profile", pid(p), "-o", newFIFO(t)},
		{"run", "-o", newFIFO(t), "true"},
	} {
		b := inBackground(t, vtdiag(t, args...))
		awaitKernelWait(t, b.cmd, "wait_for_partner", "fifo_open")
		check(t, b.cmd.Process.Signal(syscall.SIGTERM))
		stuck = append(stuck, b)
	}

	// With stderr stalled too, it cannot even say that it gives up.
	mute := vtdiag(t, "dump", pid(p))
	mute.Stdout, mute.Stderr = fullPipe(t), fullPipe(t)
	check(t, mute.Start())
	awaitKernelWait(t, mute, "pipe_write", "pipe_wait")
	check(t, mute.Process.Signal(syscall.SIGTERM))
	_ = mute.Wait()
	wantEqual(t, "the status without stderr", mute.ProcessState.ExitCode(), statusFailed)

	for _, b := range stuck {
		b.wantGivenUp(t, "the signal")
	}
}

func (b background) wantGivenUp(t *testing.T, occasion string) {
	t.Helper()
	_ = b.cmd.Wait()
	wantEqual(t, "the status of "+b.cmd.String(), b.cmd.ProcessState.ExitCode(), statusFailed)
	wantPhrases(t, "the output of "+b.cmd.String(), readFile(t, b.log), "gave up", occasion)
}

func TestDurationEndsACommandThatIsStuck(t *testing.T) {
	t.Parallel()
	p, dir := start(t, "pinned", "1"), t.TempDir()
	recorder := inBackground(t, vtdiag(t, "record", pid(p), "-duration", "10ms", "-o", newFIFO(t)))

	profiler := vtdiag(t, "profile", pid(p), "-no-ebpf", "-duration", "200ms", "-o", dir+"/wall.folded")
	profiler.Stdout = fullPipe(t)
	run(t, profiler).wantError(t, statusFailed, "gave up", "-duration")
	wantFiles(t, dir, "wall.folded")
	recorder.wantGivenUp(t, "-duration")
}

// A FUSE mount whose server never answers holds every look at it, in a wait that no handled signal ends.
func TestASignalEndsAReadOfAFileSystemThatHangs(t *testing.T) {
	t.Parallel()
	const mount = `exec 3<>/dev/fuse && mount -i -t fuse -o fd=3,rootmode=40000,user_id=0,group_id=0 hung "$0"`
	dir := t.TempDir()
	need(t, "unshare", "-m", "sh", "-c", mount, dir)
	b := inBackground(t, command(t, "unshare", "-m", "sh", "-c", mount+` && exec "$@"`, dir,
		testtarget.CLI(t), "dump", dir+"/crash.log"))
	awaitKernelWait(t, b.cmd, "fuse_")
	check(t, b.cmd.Process.Signal(syscall.SIGTERM))
	b.wantGivenUp(t, "the signal")
}

func TestRunOutlastsASignalForAsLongAsItsCommand(t *testing.T) {
	t.Parallel()
	// The command takes longer to end than a stuck one is given.
	const script = `trap 'sleep 4; exit 7' TERM; echo ready; while :; do sleep 0.1; done`
	b := inBackground(t, vtdiag(t, "run", "-duration", "10ms", "--", "sh", "-c", script))
	b.await(t, "ready")
	check(t, b.cmd.Process.Signal(syscall.SIGTERM))
	_ = b.cmd.Wait()
	wantEqual(t, "exit status", b.cmd.ProcessState.ExitCode(), 7)
}

func TestTheDemosServiceHasNoWatchdog(t *testing.T) {
	t.Parallel()
	text := run(t, vtdiag(t, "demo", "-duration", "1ms")).output(t)
	wantPhrases(t, "the text", text, "(locked) in demo.render")
	if strings.Contains(text, "main.supervise") {
		t.Errorf("the watchdog is among the service's pins:\n%s", text)
	}
}
