package testtarget

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
)

// waitLimit bounds every wait. It only turns a hang into a failure, so it is
// long enough for a busy machine.
const waitLimit = time.Minute

// A Process is a target that has set up its scenario.
type Process struct {
	PID   int
	Ready []string // the details that followed "ready"

	cmd    *exec.Cmd
	stdin  io.WriteCloser
	stdout *os.File
	lines  *bufio.Scanner
	stderr string // a file's path
}

// Start runs a scenario and returns once it is ready. The process and its
// children are killed when the test ends.
func Start(t testing.TB, binary string, args ...string) *Process {
	t.Helper()
	return start(t, exec.Command(binary, args...))
}

// StartUnder is like [Start] for a launcher, such as "go run" or "unshare -f",
// whose only child is the target.
func StartUnder(t testing.TB, launcher *exec.Cmd) *Process {
	t.Helper()
	p := start(t, launcher)
	children := p.Children(t)
	if len(children) != 1 {
		t.Fatalf("%v has the children %d, want one", launcher, children)
	}
	p.PID = children[0]
	return p
}

func start(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	stderr, err := os.Create(filepath.Join(t.TempDir(), "stderr"))
	check(t, err)
	defer stderr.Close()
	stdin, err := cmd.StdinPipe()
	check(t, err)
	stdout, stdoutWriter, err := os.Pipe()
	check(t, err)

	cmd.Stdout, cmd.Stderr = stdoutWriter, stderr
	// A higher traceback level would show the frames that dumps hide.
	cmd.Env = append(cmd.Environ(), "GOTRACEBACK=single")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	check(t, cmd.Start())
	p := &Process{
		PID: cmd.Process.Pid, cmd: cmd,
		stdin: stdin, stdout: stdout, lines: bufio.NewScanner(stdout), stderr: stderr.Name(),
	}
	t.Cleanup(p.kill)
	check(t, stdoutWriter.Close())

	line := p.readLine(t)
	for strings.HasPrefix(line, "[") { // Such a line is from a JVM's log.
		line = p.readLine(t)
	}
	details, ok := strings.CutPrefix(line, "ready")
	if !ok {
		t.Fatalf("%v printed %q, want ready", cmd, line)
	}
	p.Ready = strings.Fields(details)
	return p
}

func (p *Process) kill() {
	// Once the leader is reaped, the group's id may be someone else's.
	if p.cmd.ProcessState == nil {
		_ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL)
		_ = p.cmd.Wait()
	}
	_ = p.stdout.Close()
}

// Detail returns the value of a KEY=VALUE in Ready.
func (p *Process) Detail(t testing.TB, key string) string {
	t.Helper()
	for _, detail := range p.Ready {
		if value, ok := strings.CutPrefix(detail, key+"="); ok {
			return value
		}
	}
	t.Fatalf("no %s among the details %q", key, p.Ready)
	return ""
}

// Children returns the pids of the target's children.
func (p *Process) Children(t testing.TB) []int {
	t.Helper()
	return Children(t, p.PID)
}

// Children returns the pids of the children of any process.
func Children(t testing.TB, parent int) []int {
	t.Helper()
	procs, err := procfs.AllProcs() // Not every kernel has /proc/PID/task/TID/children.
	check(t, err)
	var children []int
	for _, proc := range procs {
		if stat, err := proc.Stat(); err == nil && stat.PPID == parent {
			children = append(children, proc.PID)
		}
	}
	return children
}

// Settle waits until the kernel has at most busy of the target's threads
// running. A test that counts mounted tasks needs it: a line from the target
// can arrive while the task that wrote it still has its carrier.
func (p *Process) Settle(t testing.TB, busy int) {
	t.Helper()
	Await(t, "the target's threads to block", func() bool {
		states := p.ThreadStates(t)
		return strings.Count(states, "R")+strings.Count(states, "D") <= busy
	})
}

// ThreadStates returns the kernel's letter for each thread, such as "SSRS".
func (p *Process) ThreadStates(t testing.TB) string {
	t.Helper()
	threads, err := procfs.AllThreads(p.PID)
	check(t, err)
	var states strings.Builder
	for _, thread := range threads {
		if stat, err := thread.Stat(); err == nil { // Otherwise the thread has just ended.
			states.WriteString(stat.State)
		}
	}
	return states.String()
}

// Wait waits for a scenario that ends by itself.
func (p *Process) Wait(t testing.TB) (status int, stderr string) {
	t.Helper()
	timeout := time.AfterFunc(waitLimit, func() { _ = p.cmd.Process.Kill() })
	err := p.cmd.Wait()
	if !timeout.Stop() || p.cmd.ProcessState == nil {
		t.Fatalf("%v did not end: %v", p.cmd, err)
	}
	return p.cmd.ProcessState.ExitCode(), p.Stderr(t)
}

func (p *Process) readLine(t testing.TB) string {
	t.Helper()
	check(t, p.stdout.SetReadDeadline(time.Now().Add(waitLimit)))
	if !p.lines.Scan() {
		t.Fatalf("%v stopped printing (read error: %v); stderr:\n%s", p.cmd, p.lines.Err(), p.Stderr(t))
	}
	return p.lines.Text()
}

// Stderr returns what the target has written to its stderr so far.
func (p *Process) Stderr(t testing.TB) string {
	t.Helper()
	text, err := os.ReadFile(p.stderr)
	check(t, err)
	return string(text)
}

// Await polls for a condition that offers nothing to block on. It asks less often
// as the wait gets longer, which leaves the CPU to what it waits for.
func Await(t testing.TB, what string, done func() bool) {
	t.Helper()
	for began := time.Now(); !done(); {
		waited := time.Since(began)
		if waited > waitLimit {
			t.Fatalf("gave up waiting for %s", what)
		}
		time.Sleep(min(time.Millisecond+waited/10, 100*time.Millisecond))
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Step has the target run its scenario's next step, and waits for the end of that.
func (p *Process) Step(t testing.TB) {
	t.Helper()
	p.command(t, "")
}

// ControlSite is where [Process.PinControl] pins a task.
const ControlSite = "main.control"

// PinControl has a Go target start one more task that stays pinned at [ControlSite]. A test
// that expects a watch to report nothing else shows with it that the watch works.
func (p *Process) PinControl(t testing.TB) {
	t.Helper()
	p.command(t, "control")
}

func (p *Process) command(t testing.TB, name string) {
	t.Helper()
	_, err := io.WriteString(p.stdin, name+"\n")
	check(t, err)
	if line := p.readLine(t); line != "done" {
		t.Fatalf("%v printed %q, want done", p.cmd, line)
	}
}

// Stop closes the target's stdin, which ends it, and returns its stderr.
func (p *Process) Stop(t testing.TB) (stderr string) {
	t.Helper()
	check(t, p.stdin.Close())
	status, stderr := p.Wait(t)
	if status != 0 {
		t.Fatalf("exit status %d: %s", status, stderr)
	}
	return stderr
}
