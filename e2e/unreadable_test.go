//go:build linux

package e2e

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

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
