//go:build linux

package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// This file tests vtdiag where it cannot read all that it wants to.

// Each limit stops vtdiag at another read. It must then name the cause, or have seen the pins anyway.
func TestOutOfDescriptorsIsNeverAnAllClear(t *testing.T) {
	t.Parallel()
	need(t, "prlimit", "--version")
	p := start(t, "pinned", "3")
	p.Settle(t, 0)
	for _, verb := range []string{"dump", "pins"} {
		t.Run(verb, func(t *testing.T) {
			// Go's runtime takes the first few descriptors, and cannot start without them.
			const fewest, plenty = 8, 32
			for limit := fewest; limit <= plenty; limit++ {
				cmd := command(t, "prlimit", fmt.Sprint("--nofile=", limit), testtarget.CLI(t), verb, pid(p))
				b := inBackground(t, cmd)
				var output string
				testtarget.Await(t, "pins or a failure", func() bool {
					output = readFile(t, b.log)
					return strings.Contains(output, "pipe:[") || strings.Contains(output, "ulimit -n") ||
						strings.Contains(output, "exited")
				})
				if strings.Contains(output, "pipe:[") {
					if limit == fewest {
						t.Error("even the lowest limit is enough, so nothing was tested")
					}
					return
				}
				wantPhrases(t, fmt.Sprint("output with ", limit), output, "too many open files", "ulimit -n")
			}
			t.Errorf("%d descriptors are not enough", plenty)
		})
	}
}

func TestTheAgentSaysThatItIsOutOfDescriptorsAndGoesOn(t *testing.T) {
	t.Parallel()
	p, seen := inProcess(testtarget.Options{})(t, "no-descriptors")
	awaitPin := func(site string) {
		testtarget.Await(t, "a pin in "+site, func() bool {
			return slices.ContainsFunc(seen(), func(e events.Event) bool { return e.Site.Function == site })
		})
	}
	p.PinControl(t)
	awaitPin(testtarget.ControlSite)
	p.Step(t)
	testtarget.Await(t, "a note", func() bool { return strings.Contains(p.Stderr(t), "out of file descriptors") })
	p.Step(t)
	awaitPin("main.readEmptyPipe")
}

// withoutSyscallFiles returns a vtdiag command that sees the threads of p without their files
// "syscall" and "schedstat", as under gVisor. then is a shell command to run in each thread's folder.
func withoutSyscallFiles(t *testing.T, p *testtarget.Process, then string, args ...string) *exec.Cmd {
	t.Helper()
	const script = `set -e
		tasks=/proc/$1/task real=$2 then=$3; shift 3
		mount --bind $tasks "$real"
		mount -t tmpfs -o size=1m tmpfs $tasks
		for tid in $(ls "$real"); do
			mkdir $tasks/$tid && cd $tasks/$tid
			ln -s "$real/$tid/stat" "$real/$tid/status" "$real/$tid/comm" .
			$then
		done
		exec "$@"`
	need(t, "unshare", "-m", "true")
	argv := []string{"unshare", "-m", "sh", "-c", script, "sh", pid(p), t.TempDir(), then, testtarget.CLI(t)}
	return command(t, append(argv, args...)...)
}

func TestPinsAreFoundWithoutTheKernelsSyscallFile(t *testing.T) {
	t.Parallel()
	p := start(t, "pinned", "3")
	p.Settle(t, 0)
	d := decode(t, run(t, withoutSyscallFiles(t, p, "true", "dump", pid(p), "-format", "json")).output(t))
	wantPins(t, d, pins{"syscall readEmptyPipe": 3})
	inBackground(t, withoutSyscallFiles(t, p, "true", "pins", pid(p))).await(t, "main.readEmptyPipe")
}

func TestAThreadThatCannotBeReadIsAnError(t *testing.T) {
	t.Parallel()
	p := start(t, "pinned", "3")
	got := run(t, withoutSyscallFiles(t, p, "mkdir syscall", "dump", pid(p)))
	got.wantError(t, statusFailed, "is a directory", "/proc")
	inBackground(t, withoutSyscallFiles(t, p, "mkdir schedstat", "pins", pid(p))).await(t, "is a directory")
}

// startOnHungMount runs a copy of binary from a FUSE mount, which then stops answering.
func startOnHungMount(t *testing.T, binary string, args ...string) *testtarget.Process {
	t.Helper()
	need(t, "unshare", "-m", "sh", "-c", ": <>/dev/fuse")
	dir := t.TempDir()
	server := startBinary(t, "unshare", "-m", testtarget.Build(t, testtarget.Options{}), "fuse", dir, binary)
	enter := []string{"--target", pid(server), "--mount", filepath.Join(dir, "program")}
	p := startBinary(t, "nsenter", append(enter, args...)...)
	p.Settle(t, 0)
	server.Step(t)
	// Only the end of the server frees a command that hangs.
	kill := func() { _ = syscall.Kill(server.PID, syscall.SIGKILL) }
	deadline := time.AfterFunc(time.Minute, kill)
	t.Cleanup(func() {
		if !deadline.Stop() {
			t.Error("a command hung until the file system was aborted")
		}
		kill()
	})
	return p
}

func TestAProgramOnAHungMountHangsNoCommand(t *testing.T) {
	t.Parallel()
	t.Run("not Go", func(t *testing.T) {
		t.Parallel()
		p := startOnHungMount(t, "/bin/sh", "-c", "echo ready; read line")
		run(t, vtdiag(t, "dump", pid(p))).wantError(t, statusFailed, "not a Go")
	})
	t.Run("Go", func(t *testing.T) {
		t.Parallel()
		// Linked statically, it has the C library's code, and so its symbols, on the mount too.
		opts := testtarget.Options{Flags: []string{"-ldflags=-linkmode=external -extldflags=-static"}}
		p := startOnHungMount(t, testtarget.Build(t, opts), "semaphore")
		for _, args := range [][]string{{"dump", pid(p)}, {"pins", pid(p), "-duration", "1s"}} {
			// Whether the pages that vtdiag needs are resident is up to the kernel.
			if got := run(t, vtdiag(t, args...)); got.status != 0 {
				wantPhrases(t, "stderr", got.stderr, "has not answered")
			} else if args[0] == "dump" {
				wantPhrases(t, "dump", got.stdout, "main.sleepInC")
			}
		}
	})
}
